"""A digest changes with whatever could change a plugin's answers, and is the same in every process."""

import annotationlib
import copyreg
import os
import runpy
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import strongest_as_onnx

from nrsim.plugins.fingerprint import digest
from nrsim.plugins.pickling import copied, packed

FILES = {
    "plugin.py": """
import dataclasses, enum, functools, logging, re, threading, typing
import numpy as np
import own_kit.deep.maths

class Mode(enum.Enum):
    FAST = 1

type Level = typing.Literal[20]

@dataclasses.dataclass
class Options:
    level: Level = None
    table: OnlyForTypeCheckers[21] = None
    names: frozenset = frozenset({"a", "b", "c"})

class Scaled:
    def __init__(self, function):
        functools.update_wrapper(self, function)
        self.scale = 10

@Scaled
def scaled(): pass

@functools.cache
def cached(): return 11

@functools.singledispatch
def generic(x): return 0
generic.register(int, lambda x: 12)

def marked(first, second): return first
marked.gain = 13

class Plugin:
    pattern, log, lock = re.compile("x+"), logging.getLogger("mine"), threading.Lock()
    weights, options, mode = np.full(3, 14.0), Options(), Mode.FAST

    @staticmethod
    def width(): return 15

    def middle(self, row): return row[22:23]

    def predict(self, seen):
        class Local: depth = 24
        import own_late
        from own_kit import extra
        return own_kit.deep.maths.gain(), own_late, scaled, cached(), generic(1), marked(first=1, second=2)
""",
    "own_kit/__init__.py": "",
    "own_kit/extra.py": "X = 16",
    "own_kit/sizes.py": "WIDTH = 17",
    "own_kit/deep/maths.py": "def gain():\n    from .. import sizes\n    return sizes.WIDTH * 18",
    "own_late.py": "BIAS = 19\nclass Node: pass\nNODES = {Node()}\nNode.every = NODES\ndef main(): import own_script",
    "own_script.py": "raise SystemExit(2)",
}
EDITS = [
    *((str(number), "99") for number in range(10, 25)),
    ('"x+"', '"y+"'),
    ('"c"', '"d"'),
    ("FAST = 1", "FAST = 2"),
    ("(first, second): return first", "(second, first): return second"),
]


def forget_modules():
    for name in [name for name in sys.modules if name.startswith(("own_kit", "own_late"))]:
        del sys.modules[name]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """It writes the files with one edit, and loads the plugin as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def loaded(old="", new=""):
        forget_modules()
        for name, text in FILES.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.replace(old, new))
        return runpy.run_path(str(tmp_path / "plugin.py"))["Plugin"]()

    yield loaded
    forget_modules()


def test_every_edit_changes_the_digest_and_comments_do_not(load):
    original = digest(load())
    assert digest(load("class Plugin", "# a comment\nclass Plugin")) == original
    assert [edit for edit in EDITS if digest(load(*edit)) == original] == []


def test_a_digest_is_the_same_again_and_in_other_processes(load, tmp_path):
    plugin = load()
    digests = {digest(plugin), digest(plugin)}
    code = "from nrsim.plugins.fingerprint import digest; import runpy; "
    code += "print(digest(runpy.run_path('plugin.py')['Plugin']()))"
    for seed in ("1", "2"):  # the first compiles the modules, and the second reads them compiled
        environment = os.environ | {"PYTHONHASHSEED": seed}
        digests.add(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True))
    assert len({each.strip() for each in digests}) == 1


def test_reading_annotations_leaves_the_digest_alone(load):
    plugin = load("BIAS = 19", "BIAS: int = 19\nclass Sized: width: int")
    before = digest(plugin)
    module = sys.modules["own_late"]
    for each in (type(plugin), module, module.Node, module.Sized):
        annotationlib.get_annotations(each)
    assert digest(plugin) == before


def test_a_module_that_was_edited_but_not_reloaded_counts_as_it_runs(load, tmp_path):
    plugin = load()
    before = digest(plugin)
    (tmp_path / "own_late.py").write_text("BIAS = 99")
    assert digest(plugin) == before != digest(load("19", "99"))


def test_the_external_weights_of_a_session_count(tmp_path):
    path = strongest_as_onnx(tmp_path / "m.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0, location="m.data")
    before = digest(onnxruntime.InferenceSession(path))
    assert digest(onnxruntime.InferenceSession(path)) == before
    weights = np.fromfile(tmp_path / "m.data", np.uint8)
    (tmp_path / "m.data").write_bytes((weights ^ 1).tobytes())
    changed = onnxruntime.InferenceSession(path)
    assert digest(changed) != before
    path.unlink()
    assert digest(changed) != digest(changed)  # nothing shows any more which model it holds


def test_copying_and_sending_a_session_leave_other_picklers_alone(tmp_path):
    tables = []

    class Watcher:
        def __reduce__(self):
            tables.append(dict(copyreg.dispatch_table))
            return int, ()

    plugin = [onnxruntime.InferenceSession(strongest_as_onnx(tmp_path / "m.onnx")), Watcher()]
    copied(plugin)
    packed(plugin)
    assert len(tables) >= 2
    assert not any(onnxruntime.InferenceSession in table for table in tables)
