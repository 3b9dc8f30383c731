"""The default accuracy against the refined one: python -m benchmarks.stent_accuracy"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

import patency
from benchmarks.stent_cases import cases, errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=50)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()

    found = []
    print("case  options changed  deficit error  peak error")
    for number, inputs in enumerate(cases(arguments.cases, arguments.seed)):
        truth = patency.simulate("stent", inputs, accuracy="refined").outputs
        deficit, peak = errors(patency.simulate("stent", inputs).outputs, truth)
        found.append((deficit, peak))
        print(f"{number:4}  {len(inputs) - 3:15}  {deficit:13.2%}  {peak:10.2%}", flush=True)
    for name, statistic in (("median", np.median), ("worst", np.max)):
        deficit, peak = statistic(np.abs(found), axis=0)
        print(f"{name:21}  {deficit:13.2%}  {peak:10.2%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
