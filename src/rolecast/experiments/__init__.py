"""The accuracy benchmarks, and the experiments of Fürstenau and Lapata (2012)."""
