"""A vendor's provider, written to the manual of the first release. It must work unchanged for ever."""

from pagemill.engine.provider import Provider, Session
from pagemill.engine.types import Device


class AcmeProvider(Provider):
    def devices(self):
        return [Device("acme", 0, "Acme 3000", "acme-0", False)]

    def open(self, device, models, limits):
        return AcmeSession(models.detector(), models.recogniser())


class AcmeSession(Session):
    def __init__(self, *graphs):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.detector, self.recogniser = (onnxruntime.InferenceSession(graph, options) for graph in graphs)

    def detect(self, tensor):
        return self.detector.run(None, {"pixels": tensor})

    def recognise(self, tensor):
        return self.recogniser.run(None, {"pixels": tensor})
