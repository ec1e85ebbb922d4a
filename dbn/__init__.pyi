from .data.opening import load_dataset as load_dataset
from .io.loading import load as load
from .rbm.rbm import RBM as RBM
from .rbm.sample_check import check_samples as check_samples
from .stack.autoencoding.estimator import DBNAutoencoder as DBNAutoencoder
from .stack.belief_network import DBN as DBN
from .stack.classifier import DBNClassifier as DBNClassifier
from .stack.regressor import DBNRegressor as DBNRegressor
from .stack.windows import Windows as Windows
from .study.planning.sweeps import sweep as sweep
from .tabular.imputer import RBMImputer as RBMImputer
from .tabular.table_rbm import TableRBM as TableRBM

__version__: str
