import os
import subprocess
import sys

PROGRAM = """
import sys
from gateway.jit.compiled import kernel

@kernel
def double(number):
    return 2 * number

print(double(21), "loaded" if double.stats.cache_hits else "compiled", "numba.np.linalg" in sys.modules)
"""


def run(folder, cache):
    (folder / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run(
        [sys.executable, folder / "program.py"], env=environment, capture_output=True, text=True, check=True
    )


def test_a_kernel_works_when_its_cache_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    result = run(tmp_path, tmp_path / "file" / "cache")
    assert result.stdout.startswith("42 compiled")
    assert f"Cannot keep compiled code in {tmp_path / 'file' / 'cache'}" in result.stderr


def test_a_damaged_cache_is_replaced_and_then_loads_without_the_compiler(tmp_path):
    run(tmp_path, tmp_path / "cache")
    (index,) = (tmp_path / "cache").rglob("*.nbi")
    index.write_bytes(b"")
    assert run(tmp_path, tmp_path / "cache").stdout.startswith("42 compiled")
    assert run(tmp_path, tmp_path / "cache").stdout == "42 loaded False\n"
