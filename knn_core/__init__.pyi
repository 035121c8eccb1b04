from .errors import InputError as InputError
from .experiment.experiment import make_experiment as make_experiment
from .experiment.preparer import Preparer as Preparer
from .experiment.splits import Validation as Validation
from .neighbors.estimators import KNNClassifier as KNNClassifier
from .neighbors.estimators import KNNRegressor as KNNRegressor
from .sweep.grid_search import KNNGridSearchCV as KNNGridSearchCV
from .table.reader import read_table as read_table
