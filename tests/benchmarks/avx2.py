"""Run a benchmark with numba, NumPy and the compared libraries limited to AVX2, as on most laptops.

Usage: python -m tests.benchmarks.avx2 NAME [ARGUMENTS]. intelex's kernels cannot be limited.
"""

import os
import subprocess
import sys

AVX2_ENVIRONMENT = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
}

if __name__ == "__main__":
    command = [sys.executable, "-m", f"tests.benchmarks.{sys.argv[1]}", *sys.argv[2:]]
    sys.exit(subprocess.call(command, env=os.environ | AVX2_ENVIRONMENT))
