"""Exact alignment of predicate-argument subgraphs (Fürstenau and Lapata, 2012, section 3)."""
