"""What a person is told of each problem. What the judge needs is in its `Spec`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Exercise:
    """`arrays` are the inputs and then the output, each with its shape, as in `x[rows, columns]`.

    The `hints` lead from a first right answer towards the limit.
    """

    name: str
    level: int
    teaches: str
    statement: str
    arrays: tuple[str, ...]
    hints: tuple[str, ...]


EXERCISES = (
    Exercise(
        "add",
        1,
        "indexing, and the ragged last block",
        "out[i] = a[i] + b[i]",
        ("a[n]", "b[n]", "out[n]"),
        (
            "Neighbouring lanes should touch neighbouring elements.",
            "A lane can move 16 bytes in one instruction.",
        ),
    ),
    Exercise(
        "swiglu",
        1,
        "fusion",
        "out[r, c] = gate[r, c] / (1 + exp(-gate[r, c])) * up[r, c]",
        ("gate[rows, columns]", "up[rows, columns]", "out[rows, columns]"),
        (
            "PyTorch makes five trips to memory for each element, and three are enough.",
            "The rows make no difference: treat each array as one long one.",
        ),
    ),
    Exercise(
        "embedding",
        1,
        "gathers",
        "out[t, i] = table[ids[t], i]",
        ("table[vocabulary, width]", "ids[tokens]", "out[tokens, width]"),
        (
            "The rows are scattered, but each is dense: give a row to a block, not to a thread.",
            "Nothing can be loaded until the id has come, so keep many loads in flight after it.",
        ),
    ),
    Exercise(
        "rope",
        1,
        "indexing in three dimensions",
        "with a = x[t, h, i] and b = x[t, h, pairs + i],\n"
        "out[t, h, i]         = a * cos[t, i] - b * sin[t, i]\n"
        "out[t, h, pairs + i] = b * cos[t, i] + a * sin[t, i]",
        (
            "x[tokens, heads, 2 * pairs]",
            "cos[tokens, pairs]",
            "sin[tokens, pairs]",
            "out[tokens, heads, 2 * pairs]",
        ),
        (
            "One thread should turn a whole pair, or each element is loaded twice.",
            "All the heads of a token share its cos and sin, which may hold any numbers.",
        ),
    ),
    Exercise(
        "transpose",
        2,
        "coalescing, LDS and its banks",
        "out[c, r] = x[r, c]",
        ("x[rows, columns]", "out[columns, rows]"),
        (
            "Done directly, either the loads or the stores are strided. Turn each tile in LDS.",
            "A column of a 32 x 32 tile lies in one bank. Pad the rows by one element.",
        ),
    ),
    Exercise(
        "sum",
        2,
        "reductions",
        "out = x[0] + x[1] + ... + x[n - 1]",
        ("x[n]", "out[]"),
        (
            "Add in registers first, then across the wave, the block and the grid.",
            "The output does not start at zero.",
        ),
    ),
    Exercise(
        "matvec",
        2,
        "a reduction for each row",
        "out[r] = a[r, 0] * x[0] + ... + a[r, columns - 1] * x[columns - 1]",
        ("a[rows, columns]", "x[columns]", "out[rows]"),
        (
            "With a thread for each row, a wave's loads lie a whole row apart.",
            "Each element of the matrix is used once, so only the bandwidth counts.",
        ),
    ),
    Exercise(
        "histogram",
        2,
        "atomics under contention",
        "counts[b] = how many of the values are b. They lie in 0..255, and small ones are common.",
        ("values[n]", "counts[256]"),
        (
            "Atomics on one address take turns. Count in LDS, and add each block's counts once.",
            "The counts do not start at zero.",
        ),
    ),
    Exercise(
        "rms_norm",
        3,
        "a row to a block",
        "out[r, c] = x[r, c] / sqrt(mean(x[r] ** 2) + eps) * weight[c]",
        ("x[rows, columns]", "weight[columns]", "out[rows, columns]"),
        (
            "Sum the squares in float32, whatever the type.",
            "A row that stays in registers, or in the cache, comes from memory only once.",
        ),
    ),
    Exercise(
        "softmax",
        3,
        "overflow, and fewer passes",
        "out[r, c] = exp(x[r, c]) / (exp(x[r, 0]) + ... + exp(x[r, columns - 1]))",
        ("x[rows, columns]", "out[rows, columns]"),
        (
            "Subtract the row's maximum, or exp overflows.",
            "One pass can find the maximum and the sum: shrink the sum when the maximum rises.",
        ),
    ),
    Exercise(
        "layer_norm",
        3,
        "two statistics of a row",
        "out[r, c] = (x[r, c] - mean(x[r])) / sqrt(variance(x[r]) + eps) * weight[c] + bias[c]\n"
        "The variance is the mean of the squared distances from the mean.",
        ("x[rows, columns]", "weight[columns]", "bias[columns]", "out[rows, columns]"),
        (
            "mean(x ** 2) - mean(x) ** 2 loses its digits when the mean is large.",
            "Lanes beyond the row's end must add nothing to the variance.",
        ),
    ),
    Exercise(
        "cross_entropy",
        3,
        "a softmax that is never stored",
        "loss[r] = log(exp(logits[r, 0]) + ... + exp(logits[r, classes - 1]))"
        " - logits[r, labels[r]]",
        ("logits[rows, classes]", "labels[rows]", "loss[rows]"),
        (
            "Only one number a row is stored, so the limit is one reading of the logits.",
            "Keep a running maximum and a sum, as for softmax.",
        ),
    ),
    Exercise(
        "prefix_sum",
        4,
        "scans, and carries between blocks",
        "out[i] = x[0] + x[1] + ... + x[i]",
        ("x[n]", "out[n]"),
        (
            "Sum each chunk, then scan each chunk from the sum of those before it.",
            "That reads x twice. To read it once, each block must publish its sum to later ones.",
        ),
    ),
    Exercise(
        "convolution",
        4,
        "reuse, and borders",
        "out[b, f, y, x] = the sum over c, and over i and j in 0..2, of\n"
        "                  image[b, c, y + i - 1, x + j - 1] * weight[f, c, i, j]\n"
        "Outside its borders the image is zero.",
        (
            "image[batch, channels, height, width]",
            "weight[filters, channels, 3, 3]",
            "out[batch, filters, height, width]",
        ),
        (
            "A pixel that has been loaded should serve many filters, and a weight many pixels.",
            "It is a matrix product, of the weights and a matrix that need never be written out.",
        ),
    ),
    Exercise(
        "matmul",
        4,
        "tiles in LDS and in registers",
        "out[i, j] = a[i, 0] * b[0, j] + ... + a[i, k - 1] * b[k - 1, j]",
        ("a[m, k]", "b[k, n]", "out[m, n]"),
        (
            "Stage tiles in LDS, and then give each thread a small tile of sums.",
            "float32 means float32: TF32, which is tl.dot's default on some cards, is wrong.",
        ),
    ),
    Exercise(
        "fused_gemm",
        5,
        "an epilogue on a matrix product",
        "out[i, j] = gelu((a @ b)[i, j] + bias[j]), where gelu(v) = v * (1 + erf(v / sqrt(2))) / 2",
        ("a[m, k]", "b[k, n]", "bias[n]", "out[m, n]"),
        (
            "Finish the sums while they are in registers, and round them once.",
            "In 16 bits, only the matrix cores come near the limit.",
        ),
    ),
    Exercise(
        "attention",
        5,
        "all of the above",
        "out = softmax(q @ k.T / sqrt(head_size)) @ v, for each batch and head.\n"
        "If causal, query i sees only the keys 0..i.",
        tuple(f"{name}[batch, heads, length, head_size]" for name in ("q", "k", "v", "out")),
        (
            "Never store the scores: take the keys a tile at a time, with a running softmax.",
            "Under the causal mask, half of the tiles can be skipped.",
        ),
    ),
)
