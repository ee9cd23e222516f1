"""An estimator object as bytes for the workers, and a hash of it that is the same in every process."""

import dis
from io import BytesIO
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from ..digests import digest
from ..errors import InputError


def pack_estimator(estimator: Any) -> tuple[bytes, str, set[str]]:
    """An unfitted copy as a pickle, its hash, and the modules that it refers to.

    The pickle goes only to this user's workers, and is never written to a file.
    """
    from sklearn.base import clone

    try:
        unfitted = clone(estimator, safe=False)
        pickled = cloudpickle.dumps(unfitted)
        describer = _Describer(description := BytesIO())
        describer.dump(unfitted)
    except Exception as error:  # noqa: BLE001 - copying runs the user's own code
        raise InputError(
            f"The {type(estimator).__name__} cannot be copied to the workers ({error}). Let its __init__ "
            "only store its parameters, and open files or connections in fit."
        ) from None
    return pickled, digest(description.getvalue()), describer.modules


class _Describer(cloudpickle.Pickler):
    """Writes a pickle that is only hashed, and notes the modules in it.

    A class from a script or a notebook is pickled with its code. cloudpickle adds a random id and the
    name of a temporary file, which are left out here so that the next session finds the cached fits.
    """

    def __init__(self, file: BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            steps = dis.get_instructions(obj)
            self.modules.update(step.argval for step in steps if step.opname == "IMPORT_NAME")
            return tuple, (obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames, obj.co_exceptiontable)
        if isinstance(obj, ModuleType):
            self.modules.add(obj.__name__)
        reduced: Any = super().reducer_override(obj)
        if reduced is NotImplemented:
            if isinstance(obj, type | FunctionType):
                self.modules.add(obj.__module__)
        elif isinstance(obj, type) and len(reduced) > 2:
            return tuple, (obj.__name__, obj.__bases__), *reduced[2:]
        return reduced
