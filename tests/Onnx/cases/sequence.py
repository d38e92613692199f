"""Attention, recurrent layers, Einsum, Det and the losses, against PyTorch and NumPy."""

import numpy as np
import torch
from onnx import helper
from torch.nn import functional


def one_node(name, operator, opset, operands, expected, **attributes):
    """An operand that is None is left out."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    inputs = {n: np.asarray(x) for n, x in zip(names, operands, strict=True) if n}
    outputs = {f"y{i}": np.asarray(y) for i, y in enumerate(expected)}

    def ports(arrays):
        return [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in arrays.items()
        ]

    node = helper.make_node(operator, names, list(outputs), **attributes)
    graph = helper.make_graph([node], "g", ports(inputs), ports(outputs))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return name, model, inputs, list(outputs.values())


def attention_cases():
    q, k, v = torch.randn(1, 4, 2, 2), torch.randn(1, 2, 3, 2), torch.randn(1, 2, 3, 2)
    sees = torch.tensor([[True, True, False], [True, True, True]])
    y = functional.scaled_dot_product_attention(q, k, v, sees, enable_gqa=True)
    operands = [q, k[:, :, 1:], v[:, :, 1:], None, k[:, :, :1], v[:, :, :1]]
    yield one_node(
        "attention_causal_after_a_cache", "Attention", 23, operands, [y, k, v], is_causal=1
    )

    q, k, v = q[:, :1], k[:, :1], v[:, :1]
    sees = torch.tensor([[True, False, True], [False, False, False]])
    capped = torch.tanh(q @ k.mT / 0.5) * 0.5
    y = capped.masked_fill(~sees, -np.inf).softmax(-1).nan_to_num() @ v
    yield one_node(
        "attention_capped_with_a_blind_query",
        "Attention",
        23,
        [q, k, v, sees],
        [y],
        scale=1.0,
        softcap=0.5,
    )

    # The scores overflow f16, and so does adding the mask to them.
    q = np.full((1, 1, 1, 2), 300, np.float16)
    k = np.float16([[[[300, 300], [-300, -300]]]])
    v = np.float16([[[[1, 2], [3, 4]]]])
    mask = np.float16([[0, np.finfo(np.float16).min]])
    yield one_node("attention_in_f16", "Attention", 23, [q, k, v, mask], [v[:, :, :1]])


def rotation_and_cache_cases():
    x, angles = torch.randn(1, 1, 2, 4), torch.randn(3, 2)
    positions = torch.tensor([[2, 0]])
    turns = torch.polar(torch.ones(2, 2), angles[positions[0]])
    y = torch.view_as_real(torch.view_as_complex(x.view(2, 2, 2)) * turns).view(x.shape)
    operands = [x, angles.cos(), angles.sin(), positions]
    yield one_node("rotary_interleaved", "RotaryEmbedding", 23, operands, [y], interleaved=1)

    cache, update = torch.zeros(2, 3, 1), torch.tensor([[[1.0], [2]], [[3], [4]]])
    y = torch.tensor([[[2.0], [0], [1]], [[0], [3], [4]]])
    operands = [cache, update, torch.tensor([2, 4])]
    yield one_node("cache_wraps_around", "TensorScatter", 24, operands, [y], mode="circular")


def onnx_parameters(layer, gate_order):
    """W, R and B. ONNX's gate i is PyTorch's gate `gate_order[i]`."""

    def stacked(name):
        suffixes = ["_l0", "_l0_reverse"][: 1 + layer.bidirectional]
        parameters = torch.stack([getattr(layer, name + suffix) for suffix in suffixes])
        return parameters.unflatten(1, (len(gate_order), -1))[:, gate_order].flatten(1, 2)

    biases = torch.cat([stacked("bias_ih"), stacked("bias_hh")], 1)
    return [stacked("weight_ih"), stacked("weight_hh"), biases]


def recurrent_cases():
    x = torch.randn(3, 2, 1)
    lstm = torch.nn.LSTM(1, 2, bidirectional=True).requires_grad_(False)
    lengths = torch.tensor([3, 2], dtype=torch.int32)
    packed, (hidden, memory) = lstm(torch.nn.utils.rnn.pack_padded_sequence(x, lengths))
    y = torch.nn.utils.rnn.pad_packed_sequence(packed)[0].view(3, 2, 2, 2).transpose(1, 2)
    yield one_node(
        "lstm_both_ways_with_lengths",
        "LSTM",
        14,
        [x, *onnx_parameters(lstm, [0, 3, 1, 2]), lengths],
        [y, hidden, memory],
        hidden_size=2,
        direction="bidirectional",
    )

    gru = torch.nn.GRU(1, 2, batch_first=True).requires_grad_(False)
    start = torch.randn(1, 3, 2)
    y, hidden = gru(x, start)
    yield one_node(
        "gru_batch_first",
        "GRU",
        14,
        [x, *onnx_parameters(gru, [1, 0, 2]), None, start.transpose(0, 1)],
        [y.unsqueeze(2), hidden.transpose(0, 1)],
        hidden_size=2,
        layout=1,
        linear_before_reset=1,
    )

    # Each step is 2 * clip(x + h, -3, 3) + 1, from the last to the first.
    one = torch.ones(1, 1, 1)
    yield one_node(
        "rnn_reversed_and_clipped",
        "RNN",
        7,
        [torch.tensor([-9.0, 4, 0.5]).view(3, 1, 1), one, one],
        [torch.tensor([-3.0, 7, 2]).view(3, 1, 1, 1)],
        hidden_size=1,
        direction="reverse",
        clip=3.0,
        activations=["Affine"],
        activation_alpha=[2.0],
        activation_beta=[1.0],
    )


def algebra_cases():
    for name, equation, shapes in [
        ("einsum_chain_with_a_diagonal", "iji,jk,kB", [(2, 3, 2), (3, 2), (2, 2)]),
        ("einsum_broadcasts_its_ellipsis", "...ij, ...j -> i...", [(2, 1, 2, 2), (1, 3, 2)]),
    ]:
        operands = [torch.randn(shape).numpy() for shape in shapes]
        y = np.einsum(equation, *operands)
        yield one_node(name, "Einsum", 12, operands, [y], equation=equation)

    x = np.float32([[[0, 2, 1], [1, 0, 3], [4, 1, 0]], [[0, 1, 2], [0, 3, 4], [0, 5, 6]]])
    yield one_node("det_pivoting_and_singular", "Det", 11, [x], [np.linalg.det(x)])


def loss_cases():
    scores, weights = torch.randn(3, 3) * 100, torch.tensor([1.0, 2, 3])
    targets = torch.tensor([2, -100, 0])
    yield one_node(
        "cross_entropy_ignores_an_index",
        "SoftmaxCrossEntropyLoss",
        13,
        [scores, targets, weights],
        [functional.cross_entropy(scores, targets, weights), scores.log_softmax(1)],
        ignore_index=-100,
    )


def cases():
    torch.manual_seed(0)
    yield from attention_cases()
    yield from rotation_and_cache_cases()
    yield from recurrent_cases()
    yield from algebra_cases()
    yield from loss_cases()
