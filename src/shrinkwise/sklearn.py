"""A scikit-learn transformer that encodes each category by its shrunk target mean. It needs the extra `sklearn`."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.preprocessing import LabelBinarizer, OrdinalEncoder
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from shrinkwise import families
from shrinkwise.api.shrink import shrink
from shrinkwise.common.arrays import Array, refuse
from shrinkwise.common.errors import InputError
from shrinkwise.empirical.cells import Cells
from shrinkwise.empirical.hedging import trend_share
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.measured import Measured
from shrinkwise.observations.proportions import Proportions

__all__ = ["ShrinkageEncoder"]

FEWEST_FOR_TREND = 50
UNSEEN = -1  # the code of a category that was not fitted, whose encoding comes last


class ShrinkageEncoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Encode each category by the posterior mean of its target, under a prior learned from all the categories.

    As with `TargetEncoder`, `fit_transform` encodes each row from the other folds, so that it differs from `fit`
    followed by `transform`. A missing value is a category. An unseen one gets the prior mean of the rarest.

    target_type: "continuous", "binary" or "multiclass", which gives a column for each class. "auto" takes a target
        of floats as continuous unless it has two values, and others as classes.
    family: as for `shrink`. The default predicts about as well as "auto", and is quicker.
    size_trend: whether the prior moves with how common a category is. True vouches that how common it is does not
        depend on its targets. By default, given 50 categories, as much of a trend is taken as is safe if it does.
    cv: the number of folds, which are stratified for classes; or a splitter or splits that test each row once.

    After fitting, `categories_` holds each feature's categories, and `encodings_` an array for each feature of
    shape (categories + 1, outputs), whose last row is for unseen categories.
    """

    _target_types: ClassVar = ("continuous", "binary", "multiclass")

    def __init__(
        self,
        *,
        target_type: str = "auto",
        family: str | families.Family = "conjugate",
        size_trend: bool | None = None,
        cv: Any = 5,
        shuffle: bool = True,
        random_state: Any = None,
    ) -> None:
        self.target_type = target_type
        self.family = family
        self.size_trend = size_trend
        self.cv = cv
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> Array:
        """Fit, and encode each row without its own fold. `groups` go to the splitter."""
        codes, targets = self._fit(X, y)
        folds = list(
            self._splitter().split(codes, targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0], groups)
        )
        if not np.array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(len(codes))):
            raise InputError("'cv' must put each row in exactly one test fold, as KFold and GroupKFold do.")
        encoded = np.empty((len(codes), codes.shape[1] * targets.shape[1]))
        for train, test in folds:
            encoded[test] = _encoded(codes[test], self._encodings(codes[train], targets[train]))
        return encoded

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return _encoded(self._codes(X), self.encodings_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = super().get_feature_names_out(input_features)
        if self.classes_ is None or self.target_type_ == "binary":
            return names
        return np.array([f"{name}_{label}" for name in names for label in self.classes_], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _fit(self, X: Any, y: Any) -> tuple[Array, Array]:
        """The codes, of shape (rows, features), and the targets, of shape (rows, outputs)."""
        validate_data(self, X, y, skip_check_array=True)
        self._coder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=UNSEEN)
        self.categories_ = self._coder.set_output(transform="default").fit(X).categories_
        codes, targets = self._codes(X), self._targets(column_or_1d(y, warn=True))
        check_consistent_length(codes, targets)
        self.encodings_ = self._encodings(codes, targets)
        return codes, targets

    def _codes(self, X: Any) -> Array:
        """The coder leaves a missing value as NaN, and lists it last among the categories."""
        codes = self._coder.transform(X)
        return np.where(np.isnan(codes), [len(each) - 1 for each in self.categories_], codes).astype(np.intp)

    def _targets(self, y: Array) -> Array:
        if self.target_type not in ("auto", *self._target_types):
            raise InputError(f"'target_type' must be auto, {', '.join(self._target_types)}, not {self.target_type!r}.")
        if y.dtype.kind == "f":
            refuse(~np.isfinite(y), "'y' is NaN or infinite", y, "Leave those rows out.")
        found = "continuous" if self.target_type == "continuous" else type_of_target(y, "y", raise_unknown=True)
        if self.target_type == "auto":
            self.target_type_ = "continuous" if y.dtype.kind == "f" and found != "binary" else found
        elif found == self.target_type or (found, self.target_type) == ("binary", "multiclass"):
            self.target_type_ = found
        else:
            raise InputError(f"'target_type' is {self.target_type}, but 'y' is {found}.")
        if self.target_type_ == "continuous":
            self.classes_ = None
            return y.astype(float)[:, None]
        binarizer = LabelBinarizer().fit(y)
        self.classes_ = binarizer.classes_
        return binarizer.transform(y)

    def _splitter(self) -> Any:
        if not isinstance(self.cv, Integral):
            return check_cv(self.cv)
        folds = KFold if self.target_type_ == "continuous" else StratifiedKFold
        return folds(self.cv, shuffle=self.shuffle, random_state=self.random_state if self.shuffle else None)

    def _encodings(self, codes: Array, targets: Array) -> list[Array]:
        return [
            np.column_stack([self._shrunk(column, len(categories) + 1, target) for target in targets.T])
            for column, categories in zip(codes.T, self.categories_, strict=True)
        ]

    def _shrunk(self, codes: Array, levels: int, target: Array) -> Array:
        """For each level. With one level or one value there is nothing to tell apart."""
        counts, sums = np.bincount(codes, minlength=levels), np.bincount(codes, target, levels)
        if np.count_nonzero(counts) == 1 or np.ptp(target) == 0:
            return np.full(levels, target.mean())
        if self.target_type_ != "continuous":
            return self._means(Proportions(sums, counts))
        means = sums / np.maximum(counts, 1)
        # One degree of freedom at the overall variance serves where each level has a single row.
        within = (((target - means[codes]) ** 2).sum() + target.var()) / (len(target) - np.count_nonzero(counts) + 1)
        with np.errstate(divide="ignore"):
            se = np.sqrt(within / counts)
        return self._means(Estimates(means, se))

    def _means(self, levels: Measured) -> Array:
        family, seen = families.resolve(self.family), np.flatnonzero(levels.likelihoods.precision)
        plain = shrink(levels, family, size_trend=self.size_trend).posterior.moments
        if self.size_trend is not None or family.averages or len(seen) < FEWEST_FOR_TREND:
            return plain[0]
        trended = shrink(levels, family, size_trend=True).posterior.moments
        share = trend_share(plain[:, seen], trended[:, seen], Cells.of_rows(levels.likelihoods.take(seen)))
        return plain[0] + share * (trended[0] - plain[0])


def _encoded(codes: Array, encodings: list[Array]) -> Array:
    return np.hstack([encoding[column] for column, encoding in zip(codes.T, encodings, strict=True)])
