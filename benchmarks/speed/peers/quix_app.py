"""What a user of Quix Streams would build. It runs in the peers' environment, as a script."""

import argparse
import math
import time
from collections import defaultdict
from pathlib import Path

from quixstreams import Application, State

WINDOW = 50
REPORT_EVERY = 1000  # readings


def z_score(reading: dict, state: State) -> dict:
    window, value = state.get("window", []), reading["value"]
    reading["anomalous"] = False
    if len(window) == WINDOW:
        mean = sum(window) / WINDOW
        deviation = math.dist(window, [mean] * WINDOW) / math.sqrt(WINDOW)
        reading["anomalous"] = abs(value - mean) > 4 * deviation
        del window[0]
    window.append(value)
    state.set("window", window)
    return reading


def half_space_trees():
    """The models stay in memory, and a crash loses them: each is too large to store a reading."""
    from river import anomaly, preprocessing

    # The two steps are called directly, which is faster than River's pipeline of them.
    models = defaultdict(lambda: (preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=0)))

    def score(reading: dict) -> dict:
        scaler, trees = models[reading["sensor"]]
        features = {"value": reading["value"]}
        scaler.learn_one(features)
        features = scaler.transform_one(features)
        reading["anomalous"] = trees.score_one(features) > 0.995
        trees.learn_one(features)
        return reading

    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["river", "z-score"])
    parser.add_argument("bootstrap")
    parser.add_argument("topic")
    parser.add_argument("folder", type=Path)
    parser.add_argument("commit_seconds", type=float)
    options = parser.parse_args()
    count = 0

    def processed(*_: object) -> None:
        nonlocal count
        count += 1
        if count % REPORT_EVERY == 0:
            (options.folder / "progress").write_text(f"{count} {time.time()}")

    app = Application(
        options.bootstrap,
        consumer_group=options.topic,
        auto_offset_reset="earliest",
        commit_interval=options.commit_seconds,
        processing_guarantee="at-least-once" if options.model == "river" else "exactly-once",
        state_dir=options.folder / "state",
        # As in oddwatch. By default the client rests for a second whenever its queue fills.
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        on_message_processed=processed,
    )
    frame = app.dataframe(app.topic(options.topic))
    if options.model == "river":
        frame = frame.apply(half_space_trees())
    else:
        frame = frame.apply(z_score, stateful=True)
    frame = frame.filter(lambda reading: reading["anomalous"])
    frame.to_topic(app.topic(f"{options.topic}.anomalies"))
    app.run()


if __name__ == "__main__":
    main()
