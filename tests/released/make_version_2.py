"""Writes the model of format 2 in this folder. Run it here, with commit fb9a223 installed."""

import shutil
import tempfile
from dataclasses import replace

import rolecast

if __name__ == "__main__":
    seeds = [replace(each, all_targets=True) for each in rolecast.read("seeds.txt")]
    with tempfile.TemporaryDirectory() as scratch:
        start = rolecast.load("encoder-model")  # for its small size
        start.labeler.fitted.finder.cued.clear()  # or it would learn no targets of its own
        model = rolecast.train(seeds, scratch, start=start, steps=20)
        rolecast.write(model.label(seeds[9:18], "frames"), "encoder-2-answers.jsonl")
        shutil.make_archive("encoder-2-model", "zip", scratch)
