"""Having MuJoCo compile a scene, with only the meshes that the robot's collisions and masses need."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import mujoco

from environments.robots.description import MAX_LINKS, VISUAL_LEFT_OUT, VISUALS_USED
from environments.robots.mjcf.sources import Sources
from environments.robots.text_files import Reading, listed
from environments.robots.urdf.file_finder import NotFoundError
from environments.robots.urdf.meshes import MAX_MESH_BYTES
from models.errors import InputError

_TERRAIN = {mujoco.mjtGeom.mjGEOM_HFIELD: "height fields", mujoco.mjtGeom.mjGEOM_SDF: "signed distance fields"}
_SHOWN_GROUPS = 3  # MuJoCo's viewers begin with the groups from this one on hidden


@dataclass(frozen=True)
class Compiled:
    """A whole scene, and which of it is the robot. Numbers are indices into `model`."""

    sources: Sources
    spec: mujoco.MjSpec
    model: mujoco.MjModel
    root: int  # the robot's first body
    shapes: list[int]  # the geoms that are its collision shapes
    missing_meshes: dict[int, str]  # by body: the error
    visuals: dict[int, bool]  # by geom that is shown, if the sources have `visuals`: whether any mesh of it was found

    def has_body(self, body: int) -> bool:
        return bool(self.model.body_rootid[body] == self.root)

    def has_joint(self, joint: int) -> bool:
        return self.has_body(self.model.jnt_bodyid[joint])


def compile_robot(sources: Sources, reading: Reading) -> Compiled:
    with _explained(sources):
        spec = mujoco.MjSpec.from_string(sources.text, include=sources.attached)
    spec.compiler.usethread = False  # each thread reserves memory, which counts against the limit
    root = _robot(spec, sources, reading)
    geoms = root.find_all("geom")
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    colliding = [geom for geom in geoms if geom.contype or geom.conaffinity or geom.name in paired]
    _drop_pairs_with_the_scene(spec, {geom.name for geom in geoms}, reading)
    meshes = _Meshes(spec, sources, reading)
    for geom in geoms:
        if geom.type in _TERRAIN:
            raise sources.error(geom.info, f"Trotline cannot model {_TERRAIN[geom.type]} on a robot. Use a mesh.")
        if _gives_mass(geom) and (error := meshes.load(geom)):
            raise InputError(f"{error} It is needed for its body's mass, unless you give the body an <inertial>.")
    outcomes = [(geom, meshes.load(geom)) for geom in colliding or geoms]
    shapes = [geom for geom, error in outcomes if not error]
    missing = [(geom.parent, error) for geom, error in outcomes if error]
    if not colliding:
        if shapes:
            reading.warn(VISUALS_USED)
        for body, _ in missing:
            reading.warn(VISUAL_LEFT_OUT, _label(body))
        missing = []
    shown = [(geom, not meshes.load(geom)) for geom in geoms if sources.visuals and geom.group < _SHOWN_GROUPS]
    meshes.drop_the_rest()
    with _explained(sources):
        model = spec.compile()
    missing_meshes = {body.id: error for body, error in reversed(missing)}
    visuals = {geom.id: is_found for geom, is_found in shown}
    return Compiled(sources, spec, model, root.id, [geom.id for geom in shapes], missing_meshes, visuals)


def _robot(spec: mujoco.MjSpec, sources: Sources, reading: Reading) -> mujoco.MjsBody:
    """Of the bodies in the world, the one with the most actuated joints below it, or else with the most hinges."""
    actuated = {actuator.target for actuator in spec.actuators}

    def rank(body: mujoco.MjsBody) -> tuple[int, int]:
        hinges = [joint for joint in body.find_all("joint") if joint.type == mujoco.mjtJoint.mjJNT_HINGE]
        return sum(joint.name in actuated for joint in hinges), len(hinges)

    ranked = sorted(((rank(body), body) for body in spec.worldbody.bodies), key=lambda each: each[0], reverse=True)
    if not ranked or not any(ranked[0][0]):
        raise InputError(f"{sources.path} has no body with hinge joints. Give the file that has the robot.")
    if len(equals := [_label(body) for score, body in ranked if score == ranked[0][0]]) > 1:
        raise InputError(
            f"{sources.path}: each of {listed(equals)} could be the robot. Keep one robot in the file. If they are "
            "its legs, put them inside a <body> for the trunk, with its mass and a <freejoint/>."
        )
    if others := [_label(body) for (driven, _), body in ranked[1:] if driven]:
        reading.warn("has actuators, but is not joined to the robot; left out", *others)
    root = ranked[0][1]
    # Each joint of a body after its first needs a link of its own.
    links = sum(max(1, len(body.joints)) for body in [root, *root.find_all("body")])
    if links > MAX_LINKS:
        raise sources.error(root.info, f"there are {links} links. A robot needs between 1 and {MAX_LINKS}.")
    return root


def _drop_pairs_with_the_scene(spec: mujoco.MjSpec, robots_geoms: set[str], reading: Reading) -> None:
    """A robot's file may pair its feet with a floor that only the scene file, which includes it, has."""
    known = {geom.name for geom in spec.geoms}
    for pair in spec.pairs:
        ends = (pair.geomname1, pair.geomname2)
        if absent := [name for name in ends if name not in known]:
            spec.delete(pair)
            if robots_geoms.isdisjoint(ends):  # then a foot may be misspelt, and lose its collision shape
                reading.warn("a <pair> names this geom, which the file does not have; left out", *absent)


def _label(body: mujoco.MjsBody) -> str:
    return str(body.name or "a body with no name")


def _gives_mass(geom: mujoco.MjsGeom) -> bool:
    body = geom.parent
    rule, rules = body.compiler.inertiafromgeom, mujoco.mjtInertiaFromGeom
    if rule == rules.mjINERTIAFROMGEOM_FALSE or (rule == rules.mjINERTIAFROMGEOM_AUTO and body.explicitinertial):
        return False
    lowest, highest = body.compiler.inertiagrouprange
    return bool(lowest <= geom.group <= highest and (geom.mass > 0 or (geom.mass != 0 and geom.density > 0)))


class _Meshes:
    """Points the meshes that are needed at their files, and takes the others out of the scene."""

    def __init__(self, spec: mujoco.MjSpec, sources: Sources, reading: Reading) -> None:
        self._spec = spec
        self._sources = sources
        self._reading = reading
        self._by_name = {mesh.name: mesh for mesh in spec.meshes}
        self._errors: dict[str, str] = {}  # by mesh that was asked for; empty if it is there

    def load(self, geom: mujoco.MjsGeom) -> str:
        """The error, if the geom has a mesh that is not found."""
        if geom.meshname and geom.meshname not in self._errors:
            mesh = self._by_name.get(geom.meshname)  # MuJoCo reports a name that is unknown
            try:
                if mesh and mesh.file:
                    mesh.file = self._checked_path(mesh.file)
                self._errors[geom.meshname] = ""
            except NotFoundError as error:
                self._errors[geom.meshname] = str(error)
        return self._errors.get(geom.meshname, "")

    def drop_the_rest(self) -> None:
        """Their geoms become small spheres, since other elements may refer to them, and props need a mass."""
        loaded = {name for name, error in self._errors.items() if not error}
        for geom in self._spec.geoms:
            if geom.type in _TERRAIN or (geom.meshname and geom.meshname not in loaded):
                geom.type = mujoco.mjtGeom.mjGEOM_SPHERE
                geom.meshname = ""
                geom.size = (0.01, 0, 0)
        for name, mesh in self._by_name.items():
            if name not in loaded:
                self._spec.delete(mesh)

    def _checked_path(self, key: str) -> str:
        path = self._sources.find_mesh(key)
        if self._reading.read_bytes(path, "mesh", MAX_MESH_BYTES).startswith(b"version https://git-lfs"):
            raise InputError(f"the mesh {path} is a Git LFS pointer. Run `git lfs pull`.")
        return str(path)


@contextmanager
def _explained(sources: Sources) -> Iterator[None]:
    """MuJoCo's errors, with the user's file and line in place of those of the text that it was given."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ValueError, mujoco.FatalError) as error:
        text = str(error)
        if re.search("allocate|bad_alloc|Out of memory", text):
            raise MemoryError from None
        problem = re.sub(r"(XML )?Error: |, id -?\d+|,? line \d+|\nElement name ''", "", text)
        problem = "; ".join(line.strip(" .") for line in problem.splitlines() if line.strip())
        raise sources.error(text, f"MuJoCo cannot load this: {problem:.500}. Correct it.") from None
