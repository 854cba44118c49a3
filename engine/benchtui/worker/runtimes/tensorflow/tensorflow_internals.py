"""The private parts of TensorFlow that have no public counterpart."""

from benchtui.worker.runtimes.internals import Attribute, Library, Private

_TF = Library("tensorflow", tested="2.22")

_PROFILE = "profiles"
_CALLBACKS, _RECORD = "tensorflow.python.framework.op_callbacks", "tensorflow.python.eager.record"
ADD_OP_CALLBACK = Private(_TF, f"{_CALLBACKS}:add_op_callback", _PROFILE)
REMOVE_OP_CALLBACK = Private(_TF, f"{_CALLBACKS}:remove_op_callback", _PROFILE)
VARIABLE_WATCHER = Private(_TF, f"{_RECORD}:VariableWatcher", _PROFILE)

_TRAINING = "profiles of training"
IS_TAPE_ON = Private(_TF, f"{_RECORD}:could_possibly_record", _TRAINING)
GRADIENT_FUNCTION = Private(_TF, "tensorflow.python.eager.backprop:_gradient_function", _TRAINING)
SET_GRADIENT_FUNCTION = Private(
    _TF, "tensorflow.python.pywrap_tfe:TFE_Py_RegisterGradientFunction", _TRAINING
)
# The gradient of a convolution looks its two operations up in this module.
NN_OPERATIONS = Private(_TF, "tensorflow.python.ops.gen_nn_ops", _TRAINING)
CONVOLUTION_INPUT_GRADIENT = Attribute(_TF, "conv2d_backprop_input", _TRAINING)
CONVOLUTION_FILTER_GRADIENT = Attribute(_TF, "conv2d_backprop_filter", _TRAINING)

PROFILE_MESSAGE = Private(_TF, "tensorflow.tsl.profiler.protobuf.xplane_pb2:XSpace", "traces")

_RANKS = "data-parallel ranks"
EAGER_CONTEXT = Private(_TF, "tensorflow.python.eager.context:context", _RANKS)
CONFIGURE_COORDINATION = Attribute(_TF, "configure_coordination_service", _RANKS)
COLLECTIVE_STRATEGY = Private(
    _TF,
    "tensorflow.python.distribute.collective_all_reduce_strategy:CollectiveAllReduceExtended",
    _RANKS,
)
CHECKS_HEALTH = Attribute(_TF, "_enable_check_health", _RANKS)
