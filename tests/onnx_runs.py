"""Running an exported graph in onnxruntime."""

import onnx
import onnxruntime
from numpy.testing import assert_allclose

METHODS = {"decision_values": "decision_function", "probabilities": "predict_proba"}


def run(graph, X):
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    if hasattr(X, "columns"):
        feed = {
            name: values.to_numpy(float)
            if values.dtype.kind in "fi"
            else values.fillna("").to_numpy(object)
            for name, values in X.items()
        }
    else:
        assert [(it.name, it.type) for it in session.get_inputs()] == [("X", "tensor(float)")]
        feed = {"X": X}
    return dict(
        zip([it.name for it in session.get_outputs()], session.run(None, feed), strict=True)
    )


def check(model, X):
    outputs, expected = run(model.to_onnx(), X), model.predict(X)
    assert list(outputs) == ["prediction", *(n for n, it in METHODS.items() if hasattr(model, it))]
    prediction = outputs.pop("prediction")
    assert prediction.shape == expected.shape
    if expected.dtype.kind == "f":
        assert_allclose(prediction, expected, rtol=1e-9, atol=1e-8)
    else:
        assert prediction.tolist() == expected.tolist()
    for name, values in outputs.items():
        assert_allclose(values, getattr(model, METHODS[name])(X), atol=1e-8, strict=True)
