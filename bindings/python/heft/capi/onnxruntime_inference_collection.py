from heft._io_binding import IOBinding
from heft._ort_value import OrtValue
from heft._session import InferenceSession

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
