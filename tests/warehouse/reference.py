"""The warehouse's manual as a slow, obvious program, and random scenarios to compare the real one with."""

from dataclasses import dataclass, field, replace

from hypothesis import strategies as st

from warehouse import Entry

READS = ("get", "get_l", "take")
LIST_ACTIONS = ("add", "get_l", "take")
CLIENTS = 6


@dataclass(eq=False)
class Waiting:
    client: int
    node: int
    request: dict
    written: bool = False
    reply: dict = field(default_factory=dict)

    def where(self, key):
        return ("global" if key.startswith("/") or key in ("proc_num", "work_done") else self.node, key)

    def steps(self, *actions):
        return [(self.where(key), entry) for key, entry in self.request.items() if entry.action in actions]


class Reference:
    """Rescans every waiting request after every change. Answers are {client: reply or exception name}."""

    def __init__(self):
        self.values, self.lists, self.queue, self.answers = {}, {}, [], {}

    @property
    def proc_num(self):
        return self.values.get(("global", "proc_num"), (0,))[0]

    def is_waiting(self, client):
        return any(waiting.client == client for waiting in self.queue)

    def submit(self, client, node, request):
        new = Waiting(client, node, request, written=all(e.action in READS for e in request.values()))
        self.queue.append(new)
        if refusal := self.ended(new) or self.wrong(new):
            self.answer(new, refusal)
        else:
            self.move(new)
        return self.settle()

    def cancel(self, client):
        self.queue = [waiting for waiting in self.queue if waiting.client != client]
        return self.settle()

    def settle(self):
        while any(self.move(waiting) for waiting in list(self.queue)):
            pass
        answers, self.answers = self.answers, {}
        return answers

    def answer(self, waiting, outcome):
        self.queue.remove(waiting)
        self.answers[waiting.client] = outcome

    def ended(self, waiting):
        if ("global", "work_done") in self.values:
            return "WorkDone"
        private = any(waiting.where(key)[0] != "global" for key in waiting.request)
        return "NodeEnded" if private and waiting.node < self.proc_num else None

    def doomed(self, waiting, at):
        drops = [] if waiting.written else waiting.steps("drop")
        return any(at[0] == prefix[0] and at[1].startswith(prefix[1]) for prefix, _ in drops)

    def full(self, at):
        held = self.lists.get(at)
        return held and not held["displace"] and len(held["items"]) >= held["limit"]

    def fits(self, at, entry):
        if at in self.lists:
            if entry.action == "add":
                return entry.wait or not self.full(at)
            return entry.action in LIST_ACTIONS and (not entry.wait or entry.value <= self.lists[at]["limit"])
        if at in self.values:
            needs = {"set_max": int, "update": dict}.get(entry.action, object)
            return entry.action not in LIST_ACTIONS and isinstance(self.values[at][0], needs)
        return True

    def wrong(self, waiting):
        steps = waiting.steps(*READS, *(() if waiting.written else ("set", "set_max", "update", "add")))
        fine = all(self.doomed(waiting, at) or self.fits(at, entry) for at, entry in steps)
        return None if fine else "WarehouseError"

    def short(self, at, entry):
        if entry.action == "get":
            return entry.wait and self.values.get(at, (None, 0))[1] <= (entry.version or 0)
        return entry.wait and len(self.lists.get(at, {"items": []})["items"]) < entry.value

    def blocked(self, waiting):
        if not waiting.written:
            adds = waiting.steps("add")
            return any(e.wait and self.full(at) and not self.doomed(waiting, at) for at, e in adds)
        earlier = [other for other in self.queue[: self.queue.index(waiting)] if other.written]
        starved = {at for other in earlier for at, e in other.steps("get_l", "take") if self.short(at, e)}
        return any(self.short(at, e) or (e.wait and at in starved) for at, e in waiting.steps(*READS))

    def move(self, waiting):
        if self.blocked(waiting):
            return False
        if self.wrong(waiting):
            self.answer(waiting, "WarehouseError")
        elif waiting.written:
            waiting.reply |= {at[1]: self.read(at, entry) for at, entry in waiting.steps(*READS)}
            self.answer(waiting, waiting.reply)
        else:
            self.write_all(waiting)
        return True

    def write_all(self, waiting):
        for table in (self.values, self.lists):
            for at in [at for at in table if self.doomed(waiting, at)]:
                del table[at]
        for at, entry in waiting.steps("drop", "set", "set_max", "update", "add"):
            waiting.reply[at[1]] = self.write(at, entry)
        waiting.written = True
        self.queue.remove(waiting)
        self.queue.append(waiting)
        if not waiting.steps(*READS):
            self.answer(waiting, waiting.reply)
        for other in list(self.queue):
            if self.ended(other):
                self.answer(other, self.ended(other))
            elif other.written and any(e.wait and not self.fits(at, e) for at, e in other.steps(*READS)):
                self.answer(other, "WarehouseError")
        if waiting in self.queue:
            self.move(waiting)

    def write(self, at, entry):
        if entry.action == "add":
            new = {"items": [], "dumped": 0, "limit": entry.limit or 1024, "displace": entry.displace}
            held = self.lists.setdefault(at, new)
            held["items"].append(entry.value)
            if len(held["items"]) > held["limit"]:
                del held["items"][0]
                held["dumped"] += 1
        if entry.action in ("add", "drop"):
            return None, None, 0
        value, (old, version) = entry.value, self.values.get(at, (entry.value, 0))
        if entry.action != "set":
            value = max(old, value) if entry.action == "set_max" else old | value
        self.values[at] = value, version + 1
        return None if entry.action == "set" else value, version + 1, 0

    def read(self, at, entry):
        if entry.action == "get":
            value, version = self.values.get(at, (None, 0))
            return value if version > (entry.version or 0) else None, version, 0
        held = self.lists.get(at, {"items": [], "dumped": 0})
        items, n = held["items"], entry.value
        if entry.action == "take":
            held["items"] = items[n:]
            return items[:n], None, 0
        dumped = held["dumped"] + max(len(items) - n, 0)
        held.update(items=[], dumped=0)
        return items[-n:], None, dumped


_numbers = st.integers(0, 99)
_dicts = st.dictionaries(st.sampled_from("xyz"), _numbers, max_size=2)
_mostly = st.sampled_from([True, True, True, False])
_add = st.builds(
    Entry,
    st.just("add"),
    _numbers,
    limit=st.integers(1, 4),
    displace=_mostly.map(lambda yes: not yes),
    wait=_mostly,
)
_consume = st.builds(Entry, st.sampled_from(["take", "take", "get_l"]), st.integers(1, 3), wait=_mostly)
_on_value = st.one_of(
    st.builds(Entry, st.just("set"), _numbers | _dicts | st.just([1, "two"])),
    st.builds(Entry, st.just("set_max"), _numbers),
    st.builds(Entry, st.just("update"), _dicts),
    st.builds(Entry, st.just("get"), version=st.none() | st.integers(0, 2), wait=_mostly),
)
_list_keys = st.sampled_from(["q", "q", "q2", "/q"])
_value_keys = st.sampled_from(["v", "/v"])
_rare = st.one_of(
    st.tuples(_list_keys | _value_keys, _add | _consume | _on_value),
    st.tuples(st.sampled_from(["", "q", "/", "v"]), st.just(Entry("drop"))),
    st.tuples(st.just("proc_num"), st.builds(Entry, st.just("set_max"), st.integers(0, 1))),
)
_kinds = [st.tuples(_list_keys, _add)] * 3 + [st.tuples(_list_keys, _consume)] * 2
_pairs = st.sampled_from([*_kinds, st.tuples(_value_keys, _on_value), _rare]).flatmap(lambda kind: kind)
_step = st.tuples(
    st.integers(0, CLIENTS - 1),
    st.sampled_from([0] * 8 + [-1, 1]),
    st.lists(_pairs, min_size=1, max_size=3).map(dict),
)
# Each step is (client, node, request), with node numbers counted from the current one.
scenarios = st.lists(_step, min_size=15, max_size=40)
FINISH = (CLIENTS, 0, {"work_done": Entry("set", True)})


def replay(steps, subject):
    """Check every answer of `subject`. A client that is still waiting when its turn comes gives up first."""
    model = Reference()
    for client, offset, request in steps:
        if model.is_waiting(client):
            expected = model.cancel(client)
            assert subject.cancel(client, expected.keys()) == expected
        if "proc_num" in request:
            raised = replace(request["proc_num"], value=model.proc_num + request["proc_num"].value)
            request = request | {"proc_num": raised}
        node = max(model.proc_num + offset, 0)
        expected = model.submit(client, node, request)
        answers = subject.submit(client, node, request, expected.keys())
        assert answers == expected, (client, node, request, answers, expected)
