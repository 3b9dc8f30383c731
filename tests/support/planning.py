"""Studies driven through `refit` and `propose`, with nothing kept between asks but JSON."""

import json
from dataclasses import asdict
from itertools import islice

from patency.optimiser.planning import propose, refit
from patency.trial import Report, Trial, judge


def finished(spec, number, design, outputs):
    report = Report(outputs=outputs) if outputs else Report(failed="crashed")
    return Trial(number, parameters=design, **asdict(judge(spec, report)))


def run_with_restarts(spec, simulate, at_once=1):
    """The trials of a whole study. `simulate` gives a design's outputs, or None for a crash."""
    trials, stored = [], "null"
    while len(trials) < spec.budget:
        stored = json.dumps(refit(spec, trials, json.loads(stored)), allow_nan=False)
        for design in list(islice(propose(spec, trials, json.loads(stored)), at_once)):
            trials.append(finished(spec, len(trials), design, simulate(design)))
    return trials
