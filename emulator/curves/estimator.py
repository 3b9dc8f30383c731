"""`patency.Emulator`: a scikit-learn estimator of curves."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from patency.emulator.arrays import LARGEST, Floats
from patency.emulator.curves.box import Bounds, Box
from patency.emulator.curves.scaling import Scaling
from patency.emulator.curves.signal import KERNELS, METHODS, Recipe, Signal
from patency.emulator.sensitivity import sobol_indices
from patency.errors import InvalidInputError, unknown
from patency.files import read_bytes, write_bytes

FORMAT = 1
MIN_RUNS = 5
MAX_GP_RUNS = 3_000
MAX_TIMES = 4_096
BATCH = 1_024


class Emulator(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts a simulator's curves from its parameters.

    `method` is gp-time, gp-pca, pce-time or pce-pca, or auto for whichever has the least
    leave-one-out error. So too are a GP's `kernel` and a polynomial's `order` chosen, unless
    given. `components` is the number of principal components.

    After fitting, `method_` names the choice (for several signals, a list), and `validation_`
    holds, for each signal, the leave-one-out mean squared error of each method that was tried.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        kernel: str | None = None,
        order: int | None = None,
        components: int | None = None,
    ) -> None:
        self.method = method
        self.kernel = kernel
        self.order = order
        self.components = components

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        times: ArrayLike | None = None,
        signals: Sequence[str] = (),
        progress: Callable[[float], object] = lambda share: None,
    ) -> Self:
        """X is (runs, parameters); y is (runs, times), or (runs, signals, times).

        `times` and the `signals`' names let observations refer to them.
        """
        self._take(X, y, times, signals)
        methods = self._methods()
        self.signals_: list[Signal] = []
        self.validation_: list[dict[str, float]] = []
        for curves in self.curves_:
            scaling, errors, best = Scaling.fit(self.inputs_, curves), dict[str, float](), None
            for method in methods:
                signal = Signal.fit(
                    self.inputs_, curves, self.times_, self._recipe(method), scaling
                )
                errors[method] = float(np.mean(signal.errors**2))
                best = best if best and errors[best.method] <= errors[method] else signal
                progress((len(self.signals_) + len(errors) / len(methods)) / len(self.curves_))
            assert best is not None
            self.signals_.append(best)
            self.validation_.append(errors)
        return self

    @property
    def method_(self) -> str | list[str]:
        chosen = [signal.method for signal in self.signals_]
        return chosen if len(self.shape_) == 2 else chosen[0]

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Curves in the shape that `fit` got. Their std includes what the basis dropped."""
        inputs = self._checked(X)
        mean = self._each(Signal.mean, inputs)
        return (mean, self._each(Signal.std, inputs)) if return_std else mean

    def gradient(self, X: ArrayLike) -> Floats:
        """Of the mean, exactly: the shape of `predict`'s, with the parameters last."""
        inputs = self._checked(X)
        slopes = np.array(
            [[signal.gradient(point) for signal in self.signals_] for point in inputs]
        )
        return slopes.reshape(len(inputs), *self.shape_, -1)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², averaged over the signals and times."""
        mean = self.predict(X)
        flat = (np.reshape(np.asarray(each), (len(mean), -1)) for each in (y, mean))
        return float(r2_score(*flat, sample_weight=sample_weight))

    def box(self, bounds: Bounds | None = None, log: Sequence[bool] | None = None) -> Box:
        check_is_fitted(self)
        return Box.of(self.inputs_, list(getattr(self, "feature_names_in_", ())), bounds, log)

    def sensitivity(
        self, bounds: Bounds | None = None, log: Sequence[bool] | None = None
    ) -> tuple[Floats, Floats]:
        """First-order and total Sobol indices at each time, with the parameters last. They are
        uniform within `bounds`, by default the range of the runs; where `log`, on a log scale."""
        box = self.box(bounds, log)

        def curves(unit: Floats) -> Floats:
            return self._each(Signal.mean, box(unit)).reshape(len(unit), -1)

        first, total = sobol_indices(curves, len(box.low), predictions=2**13)
        return first.reshape(*self.shape_, -1), total.reshape(*self.shape_, -1)

    def save(self, path: str | PathLike[str]) -> None:
        """As NumPy arrays, with no pickle: the runs, and what was tuned on them."""
        check_is_fitted(self)
        about = {
            "format": FORMAT,
            "settings": self.get_params(),
            "names": list(getattr(self, "feature_names_in_", ())),
            "signals": self.signal_names_,
            "choices": [signal.choices for signal in self.signals_],
            "validation": self.validation_,
        }
        curves = self.curves_.swapaxes(0, 1).reshape(-1, *self.shape_)
        file = io.BytesIO()
        np.savez(
            file, about=json.dumps(about, default=int), X=self.inputs_, y=curves, times=self.times_
        )
        write_bytes(Path(path), file.getvalue())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        file = io.BytesIO(read_bytes(Path(path)))
        try:
            with np.load(file, allow_pickle=False) as arrays:
                about = json.loads(str(arrays["about"]))
                if about["format"] <= FORMAT:
                    return cls._restored(about, arrays)
        except Exception as error:  # a damaged file raises errors of every kind
            raise InvalidInputError(str(path), f"not a saved emulator ({error!r:.100})") from None
        raise InvalidInputError(str(path), f"a newer Patency saved it, in format {about['format']}")

    @classmethod
    def _restored(cls, about: Mapping[str, Any], arrays: Mapping[str, Floats]) -> Self:
        self = cls(**about["settings"])
        self._take(arrays["X"], arrays["y"], arrays["times"], about["signals"])
        if about["names"]:
            self.feature_names_in_ = np.array(about["names"], object)
        self.validation_, self.signals_ = about["validation"], []
        for curves, chosen in zip(self.curves_, about["choices"], strict=True):
            scaling, recipe = (
                Scaling.of(self.inputs_, np.array(chosen["bends"])),
                self._recipe(chosen["method"]),
            )
            self.signals_.append(
                Signal.fit(self.inputs_, curves, self.times_, recipe, scaling, chosen)
            )
        return self

    def _take(
        self, X: ArrayLike, y: ArrayLike, times: ArrayLike | None, signals: Sequence[str]
    ) -> None:
        if y is None:
            raise InvalidInputError(
                "y", "Emulator requires y to be passed, but the target y is None"
            )
        self.inputs_: Floats = validate_data(
            self, X, dtype=np.float64, ensure_min_samples=MIN_RUNS, copy=True
        )
        curves = check_array(
            y, dtype=np.float64, ensure_2d=False, allow_nd=True, input_name="y", copy=True
        )
        if len(curves) != len(self.inputs_) or curves.ndim > 3 or not curves.size:
            expected = f"({len(self.inputs_)}, times) or ({len(self.inputs_)}, signals, times)"
            raise InvalidInputError("y", f"expected the shape {expected}, not {curves.shape}")
        for name, values in (("X", self.inputs_), ("y", curves)):
            if np.abs(values).max() > LARGEST:
                raise InvalidInputError(name, f"it has values past {LARGEST:g}; rescale them")
        self.shape_: tuple[int, ...] = curves.shape[1:]
        count = curves.shape[-1] if curves.ndim > 1 else 1
        if count > MAX_TIMES:
            raise InvalidInputError(
                "y", f"{count} times are more than {MAX_TIMES}; resample the curves"
            )
        self.curves_: Floats = curves.reshape(len(curves), -1, count).swapaxes(0, 1)
        names = self.signal_names_ = [signals] if isinstance(signals, str) else list(signals)
        if names and not len(names) == len(set(names)) == len(self.curves_):
            raise InvalidInputError("signals", f"expected {len(self.curves_)} different names")
        self.times_: Floats = (
            np.arange(count, dtype=float) if times is None else np.array(times, float)
        )
        if (
            self.times_.shape != (count,)
            or not (np.diff([-LARGEST, *self.times_, LARGEST]) > 0).all()
        ):
            raise InvalidInputError("times", f"expected {count} rising values")

    def _methods(self) -> tuple[str, ...]:
        for name, known in (
            ("method", ("auto", *METHODS)),
            ("kernel", (None, "matern12", *KERNELS)),
        ):
            if (value := getattr(self, name)) not in known:
                raise InvalidInputError(name, unknown(name, str(value), filter(None, known)))
        for name, least in (("order", 0), ("components", 1)):
            if (value := getattr(self, name)) is not None and not (
                isinstance(value, int | np.integer) and value >= least
            ):
                raise InvalidInputError(name, f"expected a whole number of at least {least}")
        wanted = METHODS if self.method == "auto" else (self.method,)
        able = tuple(m for m in wanted if m.startswith("pce") or len(self.inputs_) <= MAX_GP_RUNS)
        if not able:
            raise InvalidInputError("X", f"a GP takes at most {MAX_GP_RUNS} runs; use a pce method")
        return able

    def _recipe(self, method: str) -> Recipe:
        return Recipe(method, self.kernel, self.order, self.components)

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        inputs: Floats = validate_data(self, X, dtype=np.float64, reset=False)
        return inputs

    def _each(self, ask: Callable[[Signal, Floats], Floats], inputs: Floats) -> Floats:
        batches = np.array_split(inputs, -(-len(inputs) // BATCH))
        rows = [
            np.stack([ask(signal, batch) for signal in self.signals_], axis=1) for batch in batches
        ]
        return np.concatenate(rows).reshape(len(inputs), *self.shape_)
