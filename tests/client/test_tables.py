import pytest

from pathwood import InvalidArgument
from pathwood.tables import read_labels, read_metadata, read_tags


@pytest.fixture
def table(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        'id,tag\na,"x, y"\na,é\n007,1\n',
        "\ufeffID;Keyword\r\na;x, y\r\n\r\na;é\r\n;\r\n007;1",
        'Export of 5" prints\n"unclosed title\n\ntag\tfile\nx, y\ta\né\ta\ntag\tfile\n1\t007\n',
        ',id,tag\n0, a ,"x, y"\n1,a, é\n2,007,1\n',
    ],
    ids=["plain", "spreadsheet", "titled", "data frame"],
)
def test_tags_are_read_as_people_save_them(table, text):
    assert read_tags(table(text)) == {"a": ["x, y", "é"], "007": ["1"]}


def test_several_tags_in_a_cell_need_a_separator(table):
    path = table("id,tags\na,x; y\n")
    assert read_tags(path, ";") == {"a": ["x", "y"]}
    with pytest.raises(InvalidArgument, match=r"line 2.*separator"):
        read_tags(path)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2.5", "1e+03", ""], [1, -2.5, 1000, None]),
        (["−4", "１２", "NaN", "n/a", "#DIV/0!"], [-4, 12, None, None, None]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["007", "12"], ["007", "12"]),
        (["1234567890123456789"], ["1234567890123456789"]),
        (["NA", "DE"], ["NA", "DE"]),
        (["none"], ["none"]),
    ],
    ids=str,
)
def test_a_column_has_one_type(table, cells, values):
    rows = read_metadata(table("id,x\n" + "".join(f"r{n},{x}\n" for n, x in enumerate(cells))))
    assert list(rows.values()) == [{} if value is None else {"x": value} for value in values]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_tags, "", "no header row"),
        (read_tags, "a.jpg,x\n", "no header row"),
        (read_tags, "id,tag\na,x,y\n", 'line 2: "y" is under no heading'),
        (read_tags, "id,tag\n,x\n", "line 2: the row has no id"),
        (read_tags, "id,one,two\na,x,y\n", 'no "tag" column'),
        (read_tags, "id,tag\na,é\n".encode("cp1252"), "CSV UTF-8"),
        (read_labels, "id,class\na,x\na,y\n", "more than one class"),
        (read_metadata, 'id,note\na,"open\nb,lost\n', "line 2: .* quote"),
        (read_metadata, "id;price\na;1,5\n", "line 2: .*decimals or thousands"),
        (read_metadata, "id,x\na,1\na,2\n", "line 3: .*earlier row"),
        (read_metadata, "id,x,x\na,1,2\n", "two columns"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(table, read, content, message):
    with pytest.raises(InvalidArgument, match=message):
        read(table(content))
