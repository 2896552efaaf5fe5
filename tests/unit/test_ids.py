"""The names of holders and the ids of causes, from source text."""

import random

import pytest

from ortmem.analysis.causes import ids
from ortmem.analysis.causes.frameworks import declared_state, effect_remedy
from ortmem.schema.causes import SourceLine
from ortmem.util import source_text

SOURCE = """const seen = [];
export const Player = memo(({ track }) => {
  const [seen, setSeen] = useState([]);
  useEffect(() => {
    if (track) {
      window.addEventListener("keyup", stop);
    }
    button.onclick = () => {
      setInterval(tick, 10);
    };
  });
  setSeen([...seen, track]);
});
seen.push(1);""".splitlines()


def line(text, lines=SOURCE):
    number = next(number for number, code in enumerate(lines, 1) if text in code)
    within = source_text.heads_around(lines, number)
    return SourceLine(file="src/Player.jsx", line=number, code=lines[number - 1].strip(), within=within)


@pytest.mark.parametrize("seed", range(5))
def test_ids_survive_moved_and_indented_lines(seed):
    choices, moved = random.Random(seed), []
    for code in SOURCE:
        margin = 2 * (len(code) - len(code.lstrip()))
        moved += [*choices.choices(["", "// a note"], k=choices.randrange(3)), " " * margin + code.lstrip()]
    listener, moved_listener = (ids.of_statement(line("keyup", each), '"keyup" listener') for each in (SOURCE, moved))
    assert listener == moved_listener
    assert listener.startswith("src/Player.jsx#Player.keyup-listener-")
    assert ids.of_holder(line("useState", moved), "Player", ["seen"]) == "src/Player.jsx#Player.seen"


def test_two_statements_of_one_function_differ():
    assert ids.of_statement(line("useState"), "entry") != ids.of_statement(line("setSeen([..."), "entry")


def test_a_variable_is_the_one_of_the_innermost_block():
    assert [source_text.declaration(SOURCE, "seen", used_at) for used_at in (12, 14)] == [3, 1]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("const [rows, setRows] = useState<Row[]>([]);", "rows"),
        ("const rows: Ref<Row[]> = ref([]);", "rows"),
        ("let rows = $state.raw([]);", "rows"),
        ("const rows = refresh();", None),
    ],
)
def test_declarations_of_state(code, name):
    found = declared_state(SourceLine(file="a", line=1, code=code))
    assert (found and found[1]) == name


def test_only_what_an_effect_itself_starts_gets_its_remedy():
    assert "clean-up" in effect_remedy([line("keyup")], "end()")
    assert effect_remedy([line("setInterval")], "end()") is None


def test_a_version_is_told_only_if_there_is_one():
    assert source_text.version_in(['const VERSION = "3.4.2"; x = { version: "1.0.0" }']) == "3.4.2"
    assert source_text.version_in(['{version:"1.0.0"}', '{version:"2.0.0"}']) is None
