import csv
import gzip
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.model.errors import BadInput
from eks_spot.model.resources import GIB, MIB, Resources
from eks_spot.model.trace import PodKind, TracePod
from eks_spot.trace_file import COLUMNS, read_trace

HEADER = ",".join(COLUMNS) + "\n"
CLEAN = f"{HEADER}web,service,0,604800,500m,1.5Gi,0,2\ntrain,job,60.5,3600,2.5,512Mi,1,\n"
PODS = [
    TracePod("web", PodKind.SERVICE, 0, 604_800, Resources(500, 1536 * MIB, pods=1), 2),
    TracePod("train", PodKind.JOB, 60.5, 3600, Resources(2500, 512 * MIB, gpus=1, pods=1)),
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def write_and_read(content, name="trace.csv"):
        path.joinpath(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trace(path / name)

    path = tmp_path_factory.mktemp("traces")
    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").upper().replace("WEB", "web").replace("TRAIN", "train"),
        CLEAN.replace("max_per_node", "Max per node").replace("Gi", " gi"),
        CLEAN.replace("604800", "6.048E+05").replace(",2\n", ",2.0\n"),
        CLEAN.replace("604800", "604\N{NO-BREAK SPACE}800").replace("3600", '"3,600.00"'),
        CLEAN.replace(",1,\n", ",1\n"),
        CLEAN.replace(",0,604800", ",1700000000,1700604800").replace("60.5,3600", "1700000060.5,1700003600"),
        CLEAN.replace(",0,604800", ",10/02/2024,17/02/2024").replace(
            "60.5,3600", "2024-02-10T00:01:00.5,10 Feb 2024 1:00"
        ),
        f"Last week\n\n{CLEAN},,,,,,,\n\n",
        f"{HEADER}{CLEAN.splitlines()[1]}\n\ufeff{HEADER}{CLEAN.splitlines()[2]}",
        f"{CLEAN}brief,job,7,7,1,1Gi,0,\n",
        HEADER + "".join(reversed(CLEAN.splitlines(keepends=True)[1:])),
        "".join(",".join(["note", *reversed(line.split(","))]) + "\n" for line in CLEAN.splitlines()),
    ],
)
def test_a_trace_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == PODS


def test_replicas_stay_together_however_their_name_was_typed(read):
    rows = (f"{name},service,0,9,1,1Gi,0,\n" for name in ("Café", "cafe\u0301", "café"))
    assert [pod.workload for pod in read(HEADER + "".join(rows))] == ["café"] * 3


def test_it_may_be_gzipped_and_lack_the_last_two_columns(read):
    content = gzip.compress(b"workload,kind,start,end,cpu,memory\na,job,0,9,1,1Gi\n")
    assert read(content, "t.csv.gz") == [TracePod("a", PodKind.JOB, 0, 9, Resources(1000, GIB, pods=1))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (HEADER, "has no pod that runs"),
        (CLEAN.replace("cpu,", ""), "has no column cpu"),
        (CLEAN.replace("gpus", "gpu"), "has a column 'gpu' and no gpus"),
        (CLEAN.replace("web", ""), "line 2: workload is empty"),
        (CLEAN.replace("web", "web\0", 1), "line 2: workload is .* control characters"),
        (CLEAN.replace("job", "cron"), "line 3: kind is 'cron'; use service or job"),
        (CLEAN.replace("60.5", "-1"), "line 3: start is '-1'"),
        (CLEAN.replace("60.5", "10:00"), "write the seconds since the trace began"),
        (CLEAN.replace("604800", "2024-01-02"), "or all of them as dates"),
        (CLEAN.replace("0,604800", "01/02/2024,08/02/2024"), "line 2: start is '01/02/2024', which could be"),
        (CLEAN.replace("3600", "30"), "end is '30', before the start at 60.5"),
        (CLEAN.replace("604800", '"604,800"'), "could mean two things; write 604800 or 604.800"),
        (CLEAN.replace(",", ";").replace("604800", "604.800"), "could mean two things; write 604800 or 604,800"),
        (CLEAN.replace("604800", "604800000"), "ends after 7,000 days"),
        (CLEAN.replace("2.5", "2,5"), "line 3: memory is '5'"),
        (CLEAN.replace("500m", "2500"), "cpu is '2500'; write up to 1000 cores, or millicores"),
        (CLEAN.replace("512Mi", "512"), "memory is '512'"),
        (CLEAN.replace("512Mi", "512m"), "memory is '512m'"),
        (CLEAN.replace("512Mi", "4GB"), "memory is '4GB'"),
        (CLEAN.replace(",1,\n", ",0.5,\n"), "gpus is '0.5'; write a whole number"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(read, content, message):
    with pytest.raises(BadInput, match=rf"trace\.csv: .*{message}"):
        read(content)


@st.composite
def trace_pods(draw):
    name = draw(st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=6).map(str.strip))
    name = unicodedata.normalize("NFKC", f"a{name}z").casefold()
    start, length = draw(st.integers(0, 10**7)) / 8, draw(st.integers(1, 10**7)) / 8
    amounts = [draw(st.integers(0, most)) for most in (64_000, 2**19, 8)]
    requests = Resources(amounts[0], amounts[1] * MIB, gpus=amounts[2], pods=1)
    return TracePod(name, draw(st.sampled_from(PodKind)), start, start + length, requests, draw(st.integers(0, 99)))


@given(st.lists(trace_pods(), min_size=1, max_size=5), st.sampled_from(",;\t"), st.permutations(COLUMNS), st.booleans())
def test_what_a_spreadsheet_writes_is_read_back(read, pods, delimiter, columns, in_cores):
    def number(value):
        return str(value).replace(".", "," if delimiter == ";" else ".")

    writer = csv.DictWriter(text := io.StringIO(), columns, delimiter=delimiter)
    writer.writeheader()
    for name, kind, start, end, asked, most in pods:
        cpu = number(asked.cpu / 1000) if in_cores else f"{asked.cpu}m"
        cells = name, kind, number(start), number(end), cpu, f"{asked.memory // MIB}Mi", asked.gpus, most or ""
        writer.writerow(dict(zip(COLUMNS, cells, strict=True)))
    assert sorted(read(text.getvalue())) == sorted(pods)


@given(st.integers(1, 7), st.text("0123456789.,' eE+-mMiGk\"\n\r\0\N{ARABIC-INDIC DIGIT ONE}", max_size=12))
def test_any_cell_gives_a_sound_pod_or_a_message_of_one_line(read, column, text):
    cells = ["web", "service", "0", "9", "1", "1Gi", "0", ""]
    cells[column] = f'"{text}"'
    try:
        pods = read(HEADER + ",".join(cells))
    except BadInput as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert all(0 <= pod.start < pod.end and min(*pod.requests, pod.max_per_node) >= 0 for pod in pods)


def test_the_sample_traces_are_read(samples):
    traces = {path.name: read_trace(path) for path in (samples / "data" / "traces").glob("*.csv.gz")}
    assert {max(pod.end for pod in pods) for pods in traces.values()} == {604_800}
    assert all(pod.requests.gpus == 1 for pod in traces["gpu.csv.gz"])
