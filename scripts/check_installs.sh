#!/bin/bash
# Install Trotline from a wheel and from a git URL, each in a new environment outside the checkout, and train there.
# It checks the last commit, and takes a few minutes.
#
#     scripts/check_installs.sh [wheel] [git]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-$checkout/.venv/bin/python}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

requirement() {
    case $1 in
    wheel)
        git clone --quiet "$checkout" "$scratch/source"
        pip wheel --quiet --no-deps --wheel-dir "$scratch/dist" "$scratch/source" >&2
        rm -rf "$scratch/source"
        echo "$(ls "$scratch"/dist/*.whl)[mpich]"
        ;;
    git) echo "trotline[mpich] @ git+file://localhost$checkout" ;;
    *) echo "error: choose among wheel and git, not '$1'." >&2 && return 2 ;;
    esac
}

check() (
    "$python" -m venv "$scratch/$1/venv"
    PATH=$scratch/$1/venv/bin:$PATH
    wanted=$(requirement "$1")
    pip install --quiet --no-compile "$wanted"
    mkdir "$scratch/$1/project"
    cd "$scratch/$1/project"
    python -c 'import sys, trotline; assert trotline.__file__.startswith(sys.prefix), trotline.__file__'

    # The default pipeline, on a small budget.
    mpiexec -n 4 trotline train exp --set steps=20000 --set evaluate.episodes=2 \
        --set fit_simulator.generations=2 --set fit_simulator.windows=3 \
        --set train_ppo.eval_interval=0 --set distill.eval_interval=0 --set fine_tune.eval_interval=0
    test -s results/exp/export/policy.onnx

    # A user's pipeline file, with an environment of its own in a module beside it.
    cp "$checkout/examples/cart.py" .
    printf '%s\n' 'import nodes' 'def pipeline():' '    env = nodes.gym_env("cart:Cart-v0")' \
        '    nodes.export(nodes.train_ppo(nodes.simple_actor(env), env, steps=10_000), env)' >mine.py
    mpiexec -n 4 trotline train mine --pipeline mine.py
    test -s results/mine/export/policy.onnx

    trotline robot check servo8

    touch models.py
    status=0
    trotline train clash --pipeline mine.py 2>clash.txt || status=$?
    test $status = 2
    grep -q "has the name of one of Trotline's own packages" clash.txt
    rm -rf "${scratch:?}/$1"
)

[[ $# -gt 0 ]] || set -- wheel git
for way; do
    check "$way"
    echo "Installed from $way: passed."
done
