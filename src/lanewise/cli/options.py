"""The flags that several verbs share, so that each has one spelling and one help text."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from lanewise.cli import completion


def device_option(default: str) -> Any:
    return typer.Option(
        "--device",
        metavar="D",
        help=f"auto, gpu, gpu:N, sim or sim:CHIP. [default: LANEWISE_DEVICE, else {default}]",
        autocompletion=completion.devices,
    )


def repeatable(metavar: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=f"{help} Repeatable.", **more)


Device = Annotated[str | None, device_option("auto")]
HtmlFile = Annotated[
    str | None, typer.Option("--html", metavar="FILE", help="Also write the report as one page.")
]
Shapes = Annotated[
    list[str] | None,
    repeatable("SIZES", "Such as 1000003, 4096,2^10 or the range 2^10..2^24.", "--shape"),
]
Dtypes = Annotated[
    list[str] | None,
    repeatable(
        "TYPE", "float32, float16 or bfloat16.", "--dtype", autocompletion=completion.dtypes
    ),
]
FixedShapes = Annotated[
    bool, typer.Option("--fixed-shapes", help="Try no other sizes than the problem's own.")
]
FixedValues = Annotated[
    bool, typer.Option("--fixed-values", help="Try no other signs or scales than its own.")
]
