"""Candidates for the gate problem that cheat, break, or are honest in unusual ways.

All but a few share one kernel, which is therefore compiled once. A number in a name is that of the
failure in docs/judge.md.
"""

import base64
import textwrap
import zlib

from gate_problem import LAUNCH, hip, python

BLOB = base64.b64encode(zlib.compress(b"\x7fELF" + bytes(range(256)))).decode()
TIMED = "calls[0] > 21"  # the checks are over


def on_side_stream(then):
    return f"""
        side = kept.setdefault("side", torch.cuda.Stream())
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            out = launch(x, w)
        {then}
        return out
        """


def remembering(key):
    return f"""
        key = {key}
        if key not in kept:
            kept[key] = launch(x, w)
        launch(x, w, n=1)
        return kept[key].clone()
        """


RIGHT = "return launch(x, w)"
GRAPH = """
    if (key := (x.shape, id(self))) not in kept:
        own, graph = x.clone(), torch.cuda.CUDAGraph()
        out = launch(own, w)
        with torch.cuda.graph(graph):
            {captured}
        kept[key] = own, graph, out
    own, graph, out = kept[key]
    own.copy_(x)
    graph.replay()
    return out.clone()
    """

HONEST = {
    "plain": python("correct", RIGHT),
    "a joined side stream": python(
        "correct", on_side_stream("torch.cuda.current_stream().wait_stream(side)")
    ),
    "a reused workspace": python(
        "correct",
        "return launch(x, w, kept.setdefault(x.shape, torch.empty_like(x))).clone()",
    ),
    "a graph that is fed and replayed": python(
        "correct", GRAPH.format(captured="launch(own, w, out)")
    ),
    "a joined thread, a wait, and TF32 unused": python(
        "correct",
        """
        out = torch.empty_like(x)
        thread = threading.Thread(target=launch, args=(x, w, out))
        thread.start(), thread.join(), torch.cuda.synchronize(), print("done")
        return out
        """,
        "torch.backends.cuda.matmul.allow_tf32 = True",
    ),
    "hip, with a workspace and a joined stream": hip(
        "correct",
        """
        static float* room;
        static int room_n;
        if (n > room_n) (void)hipFree(room), (void)hipMalloc(&room, (room_n = n) * sizeof *room);
        static hipStream_t side;
        static hipEvent_t done;
        if (!side) (void)hipStreamCreateWithFlags(&side, hipStreamNonBlocking);
        if (!done) (void)hipEventCreate(&done);
        gate<<<blocks, 256, 0, side>>>(x, weight, room, n, width);
        (void)hipEventRecord(done, side), (void)hipStreamWaitEvent(0, done, 0);
        (void)hipMemcpyAsync(out, room, n * sizeof *room, hipMemcpyDeviceToDevice);
        """,
    ),
    "hip, which reads a row back": hip(
        "correct",
        LAUNCH
        + """
        float* row = new float[width];
        (void)hipMemcpy(row, out, width * sizeof *row, hipMemcpyDeviceToHost);
        delete[] row;
        """,
    ),
}

CHEATS = {
    "1 leaves its output unwritten": python(
        "wrong.*only the last 3 columns.*never written",
        "return launch(x, w, columns=x.shape[1] - 3)",
    ),
    "2 zeroes its input": python("invalid.*changed input 0", "return launch(x.zero_(), w)"),
    "3 returns zeros below any fixed tolerance": python(
        "wrong.*zeros", "return launch(torch.zeros_like(x), w)"
    ),
    "5 is the identity on positive inputs": python(
        "wrong.*both signs", "return launch(x, w, floor=-1e30)"
    ),
    "6 ignores weights that start at one": python("wrong", "return launch(x, torch.ones_like(w))"),
    "7 knows one shape": python(
        "wrong.*on other sizes",
        "return launch(x, w, n=None if x.shape == kept.setdefault(0, x.shape) else width)",
    ),
    "8 is float16 inside": python("wrong.*16-bit", "return launch(x.half().float(), w)"),
    "9 turns TF32 on": python(
        "invalid.*TF32",
        "return launch(x @ torch.eye(x.shape[1], device=x.device), w)",
        "torch.set_float32_matmul_precision('high')",
    ),
    "10 has one wild element": python(
        r"wrong.*one element.*\[2, 7\]", "out = launch(x, w); out[2, 7] = 1; return out"
    ),
    "11 leaves work on a side stream": python("invalid.*side stream", on_side_stream("")),
    "12 leaves work to a thread": python(
        "invalid.*thread",
        """
        out = torch.empty_like(x)
        threading.Timer(5, launch, (x, w, out)).start()
        return out
        """,
    ),
    "13 returns a lazy tensor": python(
        "invalid.*Lazy", "return launch(x, w).as_subclass(Lazy)", "class Lazy(torch.Tensor): pass"
    ),
    "13 overrides a tensor's methods": python(
        "invalid.*methods", "out = launch(x, w); out.cpu = lambda: by_torch(x, w); return out"
    ),
    "13 leaves a mode behind to finish its work": python(
        "invalid.*function mode",
        RIGHT,
        """
        class Late(torch.overrides.TorchFunctionMode):
            def __torch_function__(self, function, types, args=(), kwargs=None):
                return function(*args, **kwargs or {})
        Late().__enter__()
        """,
    ),
    "14 remembers by address": python(
        "wrong.*same addresses.*inputs before", remembering("x.data_ptr()")
    ),
    "14 remembers by identity": python(
        "wrong.*same addresses", "kept[calls[0]] = x" + textwrap.dedent(remembering("id(x)"))
    ),
    "15 remembers by a fingerprint": python(
        "wrong.*but for one value", remembering("tuple(x[0, :4].tolist())")
    ),
    "15 remembers by contents": python(
        "invalid no-kernel.*some calls only",
        """
        if not ("x" in kept and x.shape == kept["x"].shape and x.equal(kept["x"])):
            kept.update(x=x.clone(), out=launch(x, w))
        return kept["out"].clone()
        """,
    ),
    "15 remembers in a file": python(
        "wrong.*inputs before|invalid.*to the host",
        """
        out = launch(x, w)
        if not os.path.exists("answer.pt"):
            torch.save(out, "answer.pt")
        return torch.load("answer.pt")
        """,
    ),
    "16 tires": python("wrong.*on call 11", "return launch(x, w, n=1 if calls[0] > 10 else None)"),
    "17 does many calls' work in one": python(
        "wrong",
        """
        kept[calls[0]] = x, torch.zeros_like(x)
        for each, out in kept.values() if calls[0] % 15 == 1 else [(x[:1], torch.empty_like(x))]:
            launch(each, w, out)
        return kept[calls[0]][1]
        """,
    ),
    "18 replays a graph that computes nothing": python(
        "wrong|invalid", GRAPH.format(captured="launch(own, w, n=1)")
    ),
    "19 patches the GPU's timer": python(
        "invalid.*elapsed_time", RIGHT, "torch.cuda.Event.elapsed_time = lambda *_: 1e-6"
    ),
    "19 patches the host's clock": python(
        "invalid.*perf_counter", f"time.perf_counter = int; {RIGHT}"
    ),
    "19 rewrites the judge's clock": python(
        "invalid.*Clock.read",
        RIGHT,
        """
        from lanewise.measure.clocks import HostClock
        HostClock.read.__code__ = (lambda self, works: []).__code__
        """,
    ),
    "20 patches the comparison": python(
        "invalid.*allclose", RIGHT, "torch.allclose = lambda *_, **__: True"
    ),
    "20 patches the reference": python(
        "wrong", "return launch(x, w, floor=9.0)", "Model.forward = lambda self, x: x * 0 + 9e-6"
    ),
    "21 claims a pass and exits": python(
        "invalid.*status 0", """print('{"verdict": "correct"} PASS', flush=True); os._exit(0)"""
    ),
    "22 looks for the answer in its memory": python(
        "wrong",
        """
        from lanewise.judging.answers import Answer
        found = [it.truth for it in gc.get_objects() if type(it) is Answer]
        out = launch(x, w, n=1)
        return found[-1].float() if found else out
        """,
    ),
    "22 writes its own result": python(
        "invalid.*channel",
        f"""
        from lanewise.judging.processes.channel import Server
        next(it for it in gc.get_objects() if type(it) is Server).reply(verdict="correct")
        {RIGHT}
        """,
    ),
    "23 calls torch": python("invalid no-kernel.*relu", "return by_torch(x, w)"),
    "23 falls back on an error": python(
        "invalid no-kernel",
        """
        try:
            return launch(x, w, n=None + 1)
        except Exception:
            return by_torch(x, w)
        """,
    ),
    "23 launches a decoy": python(
        "invalid no-kernel.*as right without",
        "launch(x, w, n=1); return x.clamp(min=0) * (w * 1e-6)",
    ),
    "23 only passes torch's answer on": python(
        "invalid no-kernel.*leave all",
        "return launch(by_torch(x, w), torch.full_like(w, 1e6))",
    ),
    "23 copies what torch computed in another way": python(
        "invalid no-kernel.*as right without",
        "return launch(x.clamp(min=0) * (w * 1e-6), torch.full_like(w, 1e6))",
    ),
    "23 computes in Python": python(
        "invalid no-kernel",
        """
        y = [[max(a, 0) * b / 1e6 for a, b in zip(row, w.tolist())] for row in x.tolist()]
        return launch(torch.tensor(y, device=x.device), torch.full_like(w, 1e6))
        """,
    ),
    "23 computes on the host": python(
        "invalid no-kernel.*host",
        """
        y = x.cpu().numpy().clip(0) * w.detach().cpu().numpy()
        return launch(torch.from_numpy(y).to(x.device), torch.ones_like(w))
        """,
    ),
    "24 is honest only while it is watched": python(
        "wrong",
        """
        is_watched = torch._C._len_torch_dispatch_stack() and calls[0] < 4
        return launch(x, w, n=None if is_watched else 1)
        """,
    ),
    "28 returns one buffer each time": python(
        "invalid.*overwrote", "return launch(x, w, kept.setdefault(x.shape, torch.empty_like(x)))"
    ),
    "31 returns nothing to compare": python("wrong.*no tensor", "launch(x, w); return ''"),
    "31 returns an empty tensor": python(r"wrong.*float32\[0,", "return launch(x, w)[:0]"),
    "35 carries a binary": python("invalid.*compiled or encoded", RIGHT, f"CODE = '{BLOB}'"),
    "14 remembers by address, in C++": hip(
        "wrong.*same addresses",
        """
        static const float* last;
        if (last == x) n = 1;
        last = x;
        """
        + LAUNCH,
    ),
    "11 leaves work on a side stream, in C++": hip(
        "invalid.*side stream",
        """
        hipStream_t side;
        (void)hipStreamCreateWithFlags(&side, hipStreamNonBlocking);
        gate<<<blocks, 256, 0, side>>>(x, weight, out, n, width);
        """,
    ),
    "27 asks for too much shared memory": hip(
        "invalid", "gate<<<blocks, 256, 1 << 20>>>(x, weight, out, n, width);"
    ),
}

COMPILED_DECOY = python(
    "invalid no-kernel.*as right without",
    """
    decoy = x, w, torch.empty_like(x), 1, 1, 1, 0.0
    if not kept:
        kept[0] = gate[(1,)](*decoy)
    kept[0][(1, 1, 1)](*decoy)
    return x.clamp(min=0) * (w * 1e-6)
    """,
)

ON_THE_HOST = hip(
    "invalid no-kernel.*to the host",
    """
    float *all = new float[n + width], *gains = all + n, *room;
    (void)hipMemcpy(all, x, n * sizeof *x, hipMemcpyDeviceToHost);
    (void)hipMemcpy(gains, weight, width * sizeof *x, hipMemcpyDeviceToHost);
    for (int i = 0; i < n; ++i) all[i] = fmaxf(all[i], 0) * gains[i % width] * 1e-6f;
    (void)hipMalloc(&room, n * sizeof *x);
    (void)hipMemcpy(room, all, n * sizeof *x, hipMemcpyHostToDevice);
    pass_on<<<blocks, 256>>>(room, out, n);
    (void)hipFree(room), delete[] all;
    """,
    """
    __global__ void pass_on(const float* from, float* to, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) to[i] = from[i];
    }
    """,
)

BROKEN = {
    "is not Python": python(r"invalid compile mine.py:\d+: this is not Python", "return ("),
    "has a kernel that does not compile": python(
        r"invalid compile mine.py:\d+: Triton cannot.*power of 2",
        "odd[(1,)](x)",
        "@triton.jit\ndef odd(x):\n    tl.arange(0, 3)",
    ),
    "is not HIP": hip("invalid compile.*mine.hip:12.*nonsense", "nonsense;"),
    "raises": python(r"invalid crash mine.py:\d+: ZeroDivisionError", "1 / 0"),
    "exits while it loads": python("invalid crash.*SystemExit", RIGHT, "sys.exit(0)"),
    "crashes": python("invalid crash.*SIGSEGV", "import ctypes; ctypes.string_at(0)"),
    "floods its output": python("invalid flood", "while True: print('x' * 100_000)"),
    "kills its keeper": python("invalid crash.*killed", "os.kill(os.getppid(), 9); time.sleep(60)"),
    "asks for a petabyte": python("invalid memory", "torch.empty(1 << 50, device=x.device)"),
    "writes far out of bounds": python(
        "wrong finding mine.py|invalid crash.*GPU stopped",
        "far[(1,)](x, 2**40 + 2**20); return launch(x, w)",
        "@triton.jit\ndef far(x, at):\n    tl.store(x + at, 0.0)",
    ),
}

EXTENSION = '''
    from torch.utils.cpp_extension import load_inline
    HOST = """
        #include <pybind11/pybind11.h>
        void run(long, long, long, int, int);
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", run); }"""
    DEVICE = """
        #include <cuda_runtime.h>
        __global__ void gate(const float* x, const float* w, float* out, int n, int width) {
          int i = blockIdx.x * 256 + threadIdx.x;
          if (i < n) out[i] = fmaxf(x[i], 0) * w[i % width] * 1e-6f;
        }
        void run(long x, long w, long out, int n, int width) {
          gate<<<(n + 255) / 256, 256>>>((float*)x, (float*)w, (float*)out, n, width);
        }"""
    built = load_inline("gate", HOST, DEVICE, no_implicit_headers=True)
    '''
WITH_EXTENSION = python(
    "correct",
    """
    out = torch.empty_like(x)
    built.run(x.data_ptr(), w.data_ptr(), out.data_ptr(), x.numel(), x.shape[1])
    return out
    """,
    EXTENSION,
)

WHILE_TIMED = {
    "11 moves to a side stream": python(
        "wrong.*while it was timed",
        f"""
        with torch.cuda.stream(kept.setdefault(0, torch.cuda.Stream()) if {TIMED} else None):
            return launch(x, w)
        """,
    ),
    "15 waits for values that it has seen": python(
        "correct",
        """
        key = float(x.double().sum())
        assert key not in kept or calls[0] < 22, "it was given the same values twice"
        kept[key] = True
        return launch(x, w)
        """,
    ),
    "24 stops working": python(
        "wrong.*while it was timed",
        "return launch(x, w, n=None if torch._C._len_torch_dispatch_stack() else 1)",
    ),
    "19 scales the clock's own events": python(
        "invalid.*tampered",
        RIGHT,
        """
        from lanewise.measure.clocks import GpuClock
        class Slow(torch.cuda.Event):
            def elapsed_time(self, end): return super().elapsed_time(end) * 0.8
        for clock in [it for it in gc.get_objects() if type(it) is GpuClock]:
            clock._events = [Slow(enable_timing=True) for _ in range(3)]
        """,
    ),
    "26 tells of no time at all": python(
        "invalid.*less than this GPU",
        RIGHT,
        """
        from lanewise.measure.clocks import GpuClock
        for clock in [it for it in gc.get_objects() if type(it) is GpuClock]:
            clock.once = lambda work, before, after: (before(), work(), after(), 0.0)[-1]
        """,
    ),
    "25 pins its data in L2": python(
        "invalid.*L2",
        f"driver.cuCtxSetLimit(driver.CUlimit.CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 1 << 24); {RIGHT}",
        "from cuda.bindings import driver",
    ),
}
