"""Every training setting, declared once.

The estimators inherit these fields as their arguments. Checks, docstrings, flags, sweeps, records,
run ids and the sharing of pretrained layers all derive from them. docs/reference/protocol.md says
where the recipes' values come from.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any, NamedTuple

from . import rules
from .rules import FLAG, Rule

RECIPES = ("standard", "semi", "generative", "paper")


class Phase(Enum):
    """What a setting can change. Runs share a phase if they agree on it and on those before."""

    INPUT = "input"
    PRETRAINING = "pretraining"
    FINE_TUNING = "fine-tuning"


class Need(NamedTuple):
    """A condition without which a setting has no effect."""

    holds: Callable[["Settings"], Any]
    complaint: str


@dataclass(frozen=True)
class Setting:
    phase: Phase
    rule: Rule
    help: str
    values: Mapping[str, Any]  # in each recipe
    need: Need | None = None
    name: str = ""
    flag: str = ""  # on the command line
    key: str = ""  # in a run's record

    @property
    def plain(self) -> Any:
        """Switched off, as under paper. Giving it is no mistake where the setting has no effect."""
        return self.values["paper"]

    def describe_values(self) -> str:
        standard = self.values["standard"]
        others = [
            f"{value} under {name}" for name, value in self.values.items() if value != standard
        ]
        return ", or ".join([str(standard), *others])


def _declare(
    phase: Phase, standard: Any, rule: Rule, help: str,
    need: Need | None = None, flag: str = "", key: str = "", **other_recipes: Any,
) -> Any:  # fmt: skip
    """If a recipe has a value of its own, an estimator's default is None, for the recipe's."""
    values = dict.fromkeys(RECIPES, standard) | other_recipes
    setting = Setting(phase, rule, help, values, need, flag=flag, key=key)
    return field(default=None if other_recipes else standard, metadata={"setting": setting})


def _input(*arguments: Any, **options: Any) -> Any:
    return _declare(Phase.INPUT, *arguments, **options)


def _pretraining(*arguments: Any, **options: Any) -> Any:
    return _declare(Phase.PRETRAINING, *arguments, **options)


def _fine_tuning(*arguments: Any, **options: Any) -> Any:
    return _declare(Phase.FINE_TUNING, *arguments, **options)


_RBMS = Need(lambda s: s.pretrain == "rbm", "is for RBMs only. Leave it out, or pretrain with them")
_CHAINS = Need(lambda s: s.pretrain == "rbm" and s.persistent, "is for persistent CD. Leave it out")
_BINARY_RBMS = Need(
    lambda s: s.pretrain == "rbm" and s.hidden_units == "bernoulli",
    "is for RBMs with Bernoulli hidden units. Leave it out",
)
_AUTOENCODERS = Need(
    lambda s: s.pretrain == "autoencoder", "is for autoencoders. Set pretrain to autoencoder"
)
_RPROP = Need(
    lambda s: s.optimizer == "rprop" or s.self_training,  # which may fall back on it
    "is for Rprop. Leave it out, or use the optimizer rprop",
)
_CHOICE = Need(
    lambda s: s.l2 == "auto" or s.self_training,
    "is weighed on the rows that choose l2. Leave it out, or leave l2 at auto",
)
_MINIBATCHES = Need(
    lambda s: s.optimizer != "rprop",
    "is for adam and sgd, and Rprop has no such thing. Leave it out",
)
_SOFTMAX_MINIBATCHES = Need(
    lambda s: s.optimizer != "rprop" and s.loss == "cross_entropy",
    "is for adam and sgd on the cross-entropy. Set the optimizer to adam, since the default is "
    "rprop, and under paper the loss to cross_entropy",
)

# fmt: off

@dataclass(eq=False, repr=False, kw_only=True)
class LayerSettings:
    """Of one RBM or autoencoder."""

    visible_units: str = _input(
        "auto", rules.one_of("bernoulli", "gaussian", "spin", "categorical", "auto"),
        "The type of the input's units: Bernoulli for values from 0 to 1, such as pixels and bits, "
        "Gaussian for measurements, spin for -1 and +1, or categorical for the codes 0, 1, 2, … "
        "With auto, a stack chooses between the first two by the data.",
        paper="bernoulli",
    )
    hidden_units: str = _pretraining(
        "bernoulli", rules.one_of("bernoulli", "relu"),
        "Binary units, which are sigmoids in the network, or rectified ones: noisy ReLUs in an RBM "
        "and plain ones in the network.",
    )
    sparse_initialisation: bool = _pretraining(
        True, FLAG,
        "Start with small weights, visible biases that give the data's means, and hidden biases "
        "that leave about 25 units on. Otherwise weights are N(0, 0.1²), and biases 0.",
        paper=False,
    )
    learning_rate: float | str = _pretraining(
        "auto", rules.positive(0.1).or_auto(),
        "Pretraining's learning rate, the α of Rusiecki & Kordos. auto is 0.25, or 0.9 for "
        "persistent chains on 4,000 or more images of up to 1,000 pixels, if the momentum is auto "
        "too. Gaussian and rectified units divide it by max(10, hidden units / 8), since nothing "
        "bounds them, and spins by 4.",
        flag="--alpha", key="alpha", paper=0.1, generative=0.05,
    )
    learning_rate_decay: bool = _pretraining(
        True, FLAG, "A learning-rate schedule for pretraining: a linear fall to zero.", paper=False
    )
    damping: float = _pretraining(
        2.0, rules.not_negative(2.0),
        "Gaussian units divide the learning rate by at least this times the data's largest "
        "variance in any direction. More keeps the units nearer to the principal components.",
        paper=0.0, generative=0.0,
    )
    momentum: float | str = _pretraining(
        "auto", rules.share(0.5).or_auto(),
        "The share of pretraining's last update that is added to the next. auto is 0.5, or 0 where "
        "the learning rate's auto is 0.9.",
        paper=0.5, generative=0.5,
    )
    weight_decay: float | str = _pretraining(
        "auto", rules.not_negative(0.001).or_auto(),
        "Each update in pretraining shrinks the weights by the learning rate times this. auto is "
        "3 / rows, and at most 0.002.",
        paper=0.001,
    )
    batch_size: int = _pretraining(
        50, rules.whole(1, 100), "Rows in a mini-batch of pretraining.", paper=100,
        generative=100,
    )
    n_updates: int = _pretraining(
        0, rules.repetitions(0, 30_000),
        "Unless it is 0, auto epochs are as many as make this many updates, and at most a "
        "twentieth of it.",
        generative=30_000,
    )
    steepness: float = _pretraining(
        1.0, rules.positive(1.0), "The A in σ(A · x), for both layers of an RBM.", _RBMS
    )
    cd_steps: int = _pretraining(
        1, rules.repetitions(1, 1), "Gibbs steps for each update, the k of CD-k.", _RBMS,
        generative=5,
    )
    persistent: bool | str = _pretraining(
        "auto", FLAG.or_auto(),
        "Persistent CD: continue the Gibbs chains from batch to batch. auto does so if all units "
        "are binary.",
        _RBMS, paper=False, generative=True,
    )
    centred: bool = _pretraining(
        True, FLAG, "The centred gradient: remove the units' running means from it.", _RBMS,
        paper=False,
    )
    noise: float = _pretraining(
        0.0, rules.number(lambda value: value >= 0, "0 or more, such as 0.2, for the hidden units"),
        "The standard deviation of the Gaussian R that is added to a hidden unit's input.",
        _RBMS, flag="--unit-noise",
    )
    restart: float = _pretraining(
        0.0, rules.share(0.01),
        "The share of persistent chains that each update starts again from the data, so that they "
        "cannot all get stuck in one cluster.",
        _CHAINS, generative=0.01,
    )
    binarise: bool = _input(
        False, FLAG,
        "Turn each Bernoulli input on with its value as the probability, anew in each epoch.",
        _RBMS, generative=True,
    )
    tempering: int = _pretraining(
        0, rules.repetitions(0, 100),
        "Gibbs steps in a tempered transition, which lets a chain cross between clusters. Unless "
        "it is 0, training ends by weighing the clusters with such chains, and samples use them.",
        _BINARY_RBMS, generative=100,
    )


@dataclass(eq=False, repr=False, kw_only=True)
class StackSettings(LayerSettings):
    """Of greedy pretraining."""

    recipe: str = _fine_tuning(
        "standard", rules.one_of(*RECIPES),
        "Supplies every setting that is not given. semi also learns from unlabelled rows while it "
        "fine-tunes, generative trains for likelihood and samples, and paper follows Rusiecki & "
        "Kordos (2015).",
    )
    cd_epochs: int | str = _pretraining(
        "auto", rules.repetitions(0, 300).or_auto(),
        "Epochs of pretraining for each layer. auto is 40, or 30 where the learning rate's auto is "
        "0.9, or as many as make from 2,500 to 50,000 updates. For a convolution it is "
        "120,000 patches, and above one 5 in place of 40.",
        paper=300,
    )
    pretrain: str = _pretraining(
        "rbm", rules.one_of("rbm", "autoencoder", hint=" (pretrain_layers=0 is none)"),
        "Pretrain with RBMs, or with tied-weight autoencoders.",
    )
    mirrored: bool = _pretraining(
        False, FLAG,
        "Start an upper RBM as the transpose of the one below, if it has room for that. The stack "
        "then starts with that one's likelihood (Hinton, Osindero & Teh 2006).",
        _BINARY_RBMS, generative=True,
    )
    sampled_inputs: bool = _pretraining(
        True, FLAG,
        "An upper RBM with persistent chains learns from states drawn in the layer below, rather "
        "than from their probabilities. Most are off, so that is quicker.",
        _CHAINS, paper=False,
    )
    corruption: float = _pretraining(
        0.0, rules.share(0.3),
        "The share of an autoencoder's inputs that is set to zero, for it to denoise.",
        _AUTOENCODERS,
    )
    scale: bool = _input(
        True, FLAG, "Stretch features to [0, 1] for Bernoulli units, or standardise them."
    )
    spread: float = _input(
        4.0, rules.positive(4.0),
        "The standard deviation that features are scaled to for Gaussian units. Their own noise is "
        "1, so a larger spread keeps more of a measurement's value.",
        paper=1.0, generative=1.0,
    )
    robust: bool = _input(
        True, FLAG,
        "Before measurements are standardised, clip wild cells and take logarithms of long tails. "
        "Leave out wild targets, and keep a positive one positive.",
        paper=False, generative=False,
    )


@dataclass(eq=False, repr=False, kw_only=True)
class TuningSettings:
    """Of fine-tuning."""

    top_epochs: int = _fine_tuning(
        50, rules.repetitions(0, 150),
        "Epochs on the output layer alone, which are run if every hidden layer is pretrained.",
        paper=150, semi=0,
    )
    epochs: int = _fine_tuning(
        100, rules.repetitions(0, 150), "Epochs on the whole network.", paper=150, semi=20
    )
    scaled_initialisation: bool = _fine_tuning(
        True, FLAG, "Scale the first weights of new layers to the data, rather than N(0, 0.1²).",
        paper=False,
    )
    centred_output: bool = _fine_tuning(
        True, FLAG, "Train the output layer alone from zero weights, and on centred features.",
        paper=False,
    )
    temperature: float | str = _fine_tuning(
        "auto", rules.positive(2.0).or_auto(),
        "Fine-tuning starts from the pretrained weights divided by this. auto is 1 for images or "
        "with a radius. Otherwise it gives each unit's input the spread that a new unit's has.",
        paper=1.0,
    )
    optimizer: str = _fine_tuning(
        "rprop", rules.one_of("rprop", "sgd", "adam"),
        "Rprop on the full batch, or SGD with momentum or Adam on mini-batches.", semi="adam",
    )
    first_step: float = _fine_tuning(
        0.0025, rules.positive(0.0125), "Rprop's first step.", _RPROP, paper=0.0125
    )
    min_step: float = _fine_tuning(1e-6, rules.positive(1e-6), "Rprop's smallest step.", _RPROP)
    max_step: float = _fine_tuning(
        0.05, rules.positive(0.05), "Rprop's largest step.", _RPROP, paper=50.0
    )
    step_growth: float = _fine_tuning(
        1.2, rules.number(lambda value: value >= 1, "1 or more, such as 1.2"),
        "Rprop's η⁺, the factor on a step whose gradient keeps its sign.", _RPROP,
    )
    step_shrinkage: float = _fine_tuning(
        0.5, rules.fraction(0.5),
        "Rprop's η⁻, the factor on a step whose gradient changes its sign.", _RPROP,
    )
    easy_loss: float | str = _fine_tuning(
        "auto", rules.not_negative(0.015).or_auto(),
        "Rprop visits a row whose loss is a k-th of this only in every k-th epoch, up to every "
        "tenth, and counts it k times. auto is 0.015 for classes of images, and otherwise 0, "
        "which like csm visits all rows.",
        _RPROP, paper=0.0,
    )
    fine_tuning_rate: float | None = _fine_tuning(
        None, rules.positive(0.01),
        "The rate of SGD and Adam: 0.1 and 0.01 if unset, or 0.3 and 0.06 in self-training. For "
        "rectified units, SGD's is a tenth of that.",
        _MINIBATCHES,
    )
    fine_tuning_batch_size: int | None = _fine_tuning(
        None, rules.repetitions(1, 32),
        "Rows in a mini-batch of SGD and Adam: 32 if unset, or 128 in self-training.", _MINIBATCHES,
    )
    l2: float | str = _fine_tuning(
        "auto", rules.not_negative(0.01).or_auto(),
        "Fine-tuning adds l2/2 · Σ w² to the loss summed over the labelled rows. auto is 0.1 for "
        "classes of images in Bernoulli units, unless many labels seem wrong, and is otherwise "
        "chosen on held-out rows.",
        paper=0.0, semi=0.2,
    )
    linear_path: bool = _fine_tuning(
        True, FLAG,
        "Where l2 is chosen, also fit a ridge or logistic regression, and weigh the network "
        "against it on the same held-out rows.",
        _CHOICE, paper=False,
    )
    relevance: bool | str = _fine_tuning(
        "auto", FLAG.or_auto(),
        "Turn down the features that a short first fine-tuning finds little use for. auto does "
        "so where l2 is chosen, except for images, convolutions, a radius and self-training.",
        paper=False,
    )
    anchored: bool = _fine_tuning(
        True, FLAG,
        "L2-SP: l2 pulls the hidden layers' weights and biases towards their start, not to zero.",
        paper=False,
    )
    dropout: float = _fine_tuning(
        0.0, rules.share(0.2), "The share of hidden units that fine-tuning drops in each step."
    )
    input_dropout: float | str = _fine_tuning(
        "auto", rules.share(0.2).or_auto(),
        "The share of features that fine-tuning drops in each step. auto is 0.2 for images in "
        "Bernoulli units, and otherwise 0.",
        paper=0.0, semi=0.0,
    )
    output_penalty: float = _fine_tuning(
        0.0, rules.not_negative(0.001),
        "The λ of λ‖v‖² on the output weights, against the mean loss (Yao et al. 2021, eq. 2).",
    )
    radius: float | None = _fine_tuning(
        None, rules.not_negative(5.0),
        "Keep each hidden layer within this distance of where it started. 0 freezes them.",
    )
    csm: float = _fine_tuning(
        0.0, rules.not_negative(1.0),
        "The λ of the CSM regulariser on the top hidden layer (Yao et al. 2021, eq. 18).",
    )
    early_stopping: bool = _fine_tuning(
        False, FLAG, "Stop when the loss on held-out labelled rows rises, and keep the best epoch."
    )
    validation_fraction: float = _fine_tuning(
        0.1, rules.fraction(0.1), "The share of the labelled rows that early stopping holds out."
    )
    n_iter_no_change: int = _fine_tuning(
        20, rules.whole(1, 20), "Early stopping's patience: epochs without a lower held-out loss."
    )


@dataclass(eq=False, repr=False, kw_only=True)
class ClassSettings:
    """Of fine-tuning, where the targets are classes."""

    loss: str = _fine_tuning(
        "cross_entropy", rules.one_of("cross_entropy", "squared_error"),
        "The cross-entropy of a softmax, or the squared error of sigmoid outputs.",
        paper="squared_error",
    )
    class_weight: dict[Any, float] | str | None = _fine_tuning(
        None, rules.CLASS_WEIGHTS,
        "Weigh the classes in fine-tuning. Balanced gives each the same total weight.",
        flag="--balanced",
    )
    self_training: bool = _fine_tuning(
        False, FLAG,
        "Give unlabelled rows pseudo-labels, and learn them by virtual adversarial training. It "
        "needs the optimizer adam or sgd.",
        semi=True,
    )
    adversarial: float | None = _fine_tuning(
        None, rules.number(lambda value: 0 <= value <= 1, "a share from 0 to 1, such as 0.3"),
        "Adversarial training: each step of SGD or Adam first moves its rows towards their rival "
        "classes, by this share of the distance between neighbouring rows. It is 0 if unset, or "
        "0.3 in self-training.",
        _SOFTMAX_MINIBATCHES,
    )

# fmt: on


@dataclass(kw_only=True)
class Settings(ClassSettings, TuningSettings, StackSettings):
    """All of a run's settings, with those that were not `given` filled in from its recipe."""

    given: frozenset[str] = frozenset()
    is_for_images: bool = False  # a fit decides that, together with every "auto"
    is_convolved: bool = False  # likewise


def _named(name: str, setting: Setting) -> Setting:
    flag = setting.flag or f"--{name.replace('_', '-')}"
    return replace(setting, name=name, flag=flag, key=setting.key or name)


SETTINGS = {f.name: _named(f.name, f.metadata["setting"]) for f in fields(Settings) if f.metadata}


def setting_named(name: str) -> Setting | None:
    """By its name in Python, in a record or on the command line."""
    plain = name.removeprefix("--").replace("-", "_")
    spellings = ((s, (s.name, s.key, s.flag[2:].replace("-", "_"))) for s in SETTINGS.values())
    return next((setting for setting, names in spellings if plain in names), None)
