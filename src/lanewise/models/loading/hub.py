"""A Hugging Face model, by its name or from a folder, with inputs drawn to suit it."""

from __future__ import annotations

import contextlib
import inspect
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lanewise.judging.python_files import headline
from lanewise.models.failures import telling_of_the_device
from lanewise.models.workloads import Request, Workload
from lanewise.results.errors import InputError, LanewiseError, OutOfMemoryError, UnsupportedError
from lanewise.results.models import Weights

LENGTH, DECODER_LENGTH, IMAGE_SIZE, AUDIO_SAMPLES = 128, 32, 224, 16_000
SEED = 0
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_NAMES = "name a Hugging Face model or folder, an Ultralytics model, or a file that ends in .py"


def load(request: Request, device: torch.device) -> Workload:
    name = request.name
    is_local = os.path.exists(name)  # noqa: PTH110  it never raises
    if not is_local and not _HUB_NAME.fullmatch(name):
        raise InputError(f"there is no file or folder {name!r}", fix=_NAMES)
    if is_local and not name.endswith(".json") and not Path(name, "config.json").is_file():
        raise InputError(f"{name} is no folder with a config.json", fix=_NAMES)
    try:
        import transformers
    except ImportError as error:
        raise UnsupportedError(f"{name} needs transformers: pip install transformers") from error

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    # Never None, with which transformers would ask on the terminal.
    trust = {"trust_remote_code": request.trust_remote_code}
    with _told(request):
        config = transformers.AutoConfig.from_pretrained(name, **trust)
        kind = _class_for(config, transformers)
        dtype = getattr(torch, request.dtype) if request.dtype else config.dtype or torch.float32
        is_auto = hasattr(kind, "from_config")
        options = {"dtype": dtype, **(trust if is_auto else {})}
        build = kind.from_config if is_auto else kind._from_config
        _require_room(lambda: build(config, **options), device)
        if request.random_weights:
            with device:
                model = build(config, **options)
        else:
            model = _trained(kind, name, config, options)
    inputs = _inputs(model.eval(), request, dtype)
    weights: Weights = "given" if request.random_weights else "trained"  # until they are drawn
    return Workload(request, model, (), inputs, weights)


@contextlib.contextmanager
def _told(request: Request) -> Iterator[None]:
    try:
        with telling_of_the_device():
            yield
    except LanewiseError:
        raise
    except Exception as error:
        said, fix = str(error), None
        if "trust_remote_code" in said:
            raise InputError(
                f"{request.name} comes with code of its own, which was not run",
                fix="read that code, and then pass --trust-remote-code",
            ) from error
        if "no file named" in said or "does not appear to have a file named" in said:
            fix = "--random-weights builds it from its config alone"
        raise InputError(f"cannot load {request.name}: {headline(error)}", fix=fix) from error


def _class_for(config: Any, transformers: Any) -> Any:
    """The one that its weights were saved from, with its head."""
    from transformers.models.auto import modeling_auto as known

    own_code = [it for it in getattr(config, "auto_map", None) or () if it.startswith("AutoModel")]
    is_built_in = type(config).__module__.startswith("transformers.")
    for name in (config.architectures or ()) if is_built_in else sorted(own_code, reverse=True):
        kind = getattr(transformers, str(name), None)
        if isinstance(kind, type) and hasattr(kind, "from_pretrained"):
            return kind
    if config.model_type == "timm_wrapper" and config.num_labels:  # its config names no class
        return transformers.AutoModelForImageClassification
    is_decoder = config.model_type in known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not (
        config.model_type in known.MODEL_FOR_MASKED_LM_MAPPING_NAMES or config.is_encoder_decoder
    )
    return transformers.AutoModelForCausalLM if is_decoder else transformers.AutoModel


def _trained(kind: Any, name: str, config: Any, options: dict[str, Any]) -> Any:
    if name.endswith(".json"):
        raise InputError(f"{name} is a config, with no weights", fix="pass --random-weights")
    model, facts = kind.from_pretrained(name, config=config, output_loading_info=True, **options)
    if len(facts["missing_keys"]) > len(model.state_dict()) / 2:
        raise InputError(
            f"the weights in {name} are not those of a {type(model).__name__}",
            fix="--random-weights builds it from its config alone",
        )
    return model


def _require_room(build: Any, device: torch.device) -> None:
    """Before anything is fetched, and because a host that runs out kills rather than refuses."""
    try:
        with torch.device("meta"):
            weights = list(build().parameters())
    except (RuntimeError, NotImplementedError):  # it reads a value as it is built
        return
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else _free_host_bytes()
    if (needed := sum(it.nbytes for it in weights)) > free:
        narrower = "a 16-bit --dtype, or " * (weights[0].element_size() > 2)
        raise OutOfMemoryError(
            f"the model's weights take {needed / 1e9:,.1f} GB, and "
            f"{'the GPU' if device.type == 'cuda' else 'this machine'} has {free / 1e9:,.1f} free",
            fix=f"try {narrower}a config with fewer layers and --random-weights",
        )


def _free_host_bytes() -> float:
    with contextlib.suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text()):
            return 1024 * int(found[1])
    return float("inf")


def _inputs(model: Any, request: Request, dtype: torch.dtype) -> dict[str, Tensor]:
    config, batch = model.config, request.batch or 1
    accepted = inspect.signature(model.forward).parameters
    generator = torch.Generator().manual_seed(SEED)

    def setting(name: str, *parts: str) -> Any:
        configs = (*(getattr(config, it, None) for it in parts), config)
        return next(filter(None, (getattr(it, name, None) for it in configs)), None)

    def tokens(length: int | None, usual: int, *parts: str) -> Tensor:
        most = setting("max_target_positions", *parts) or setting("max_position_embeddings", *parts)
        if length and most and length > most > 0:
            raise InputError(f"--length {length} is more than the model's {most} positions")
        size = batch, length or (min(usual, most - 2) if most and most > 2 else usual)
        vocabulary = setting("vocab_size", *parts)
        return torch.randint(min(4, vocabulary - 1), vocabulary, size, generator=generator)

    def noise(*shape: int) -> Tensor:
        return torch.randn(batch, *shape, generator=generator).to(dtype)

    def pixels() -> Tensor:
        parts = "vision_config", "encoder"
        size = request.image_size or setting("image_size", *parts) or IMAGE_SIZE
        sides = size if isinstance(size, list | tuple) else (size, size)
        return noise(setting("num_channels", *parts) or 3, *sides[-2:])

    def features() -> Tensor:
        return noise(config.num_mel_bins, 2 * config.max_source_positions)

    drawn: dict[str, Callable[[], Tensor]] = {
        "input_ids": lambda: tokens(request.length, LENGTH, "text_config"),
        "pixel_values": pixels,
        "input_features": features,
        "input_values": lambda: noise(request.length or AUDIO_SAMPLES),
    }
    names = [model.main_input_name]
    if hasattr(model, "get_text_features") and hasattr(model, "get_image_features"):
        names = ["input_ids", "pixel_values"]
    try:
        inputs = {name: drawn[name]() for name in names}
        if config.is_encoder_decoder and "decoder_input_ids" in accepted:
            length = None if request.length is None or "input_ids" in names else request.length
            inputs["decoder_input_ids"] = tokens(length, DECODER_LENGTH, "decoder")
    except (KeyError, AttributeError, TypeError) as error:
        raise UnsupportedError(
            f"there is no knowing what {names[0]} a {type(model).__name__} takes",
            fix="name a Python file that defines `model` and `example_inputs`",
        ) from error
    return inputs
