import pytest

from gateway.core.errors import GatewayError
from gateway.sensors.attributes import read_attributes


def read(tmp_path, text):
    (tmp_path / "prices.csv").write_bytes(text.encode())
    return read_attributes(tmp_path / "prices.csv")


@pytest.mark.parametrize(
    "text",
    [
        "item,price,room\n007,1200.5,den\nb,-3,\n",
        "\ufeffItem;price;room\r\n007;1.200,5;den\r\n;;\r\nb;\u22123;n/a\r\n",
        'Prices\n\n# in euros\nprice, item, room,\n"€1,200.50", 007, den,\n(3), b,,\n',
        "item\tprice\troom\n007\t1 200,5\tden\nb\t-3\nb\t-3\n",
    ],
)
def test_ways_of_saving_the_file_give_the_same_attributes(tmp_path, text):
    assert read(tmp_path, text) == {"007": {"price": 1200.5, "room": "den"}, "b": {"price": -3}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,price\na,1\n", 'no column is named "item"'),
        ("item,label\na,b\n", "sets the attribute label"),
        ("item,price\n", "lists no item"),
        ("item,price,price\na,1,2\n", "two columns"),
        ("item,price\na,1\na,2\n", "line 3 lists 'a' again"),
        ("item,price\na,1,5\n", "line 2 has a value under no column"),
        ('item,price\na,"1,234"\n', "two ways"),
        ("item,price\na,1\nb,2\nc,about 3\n", "'about 3'"),
        ('item,price\n"a,1\nb,2\n', "never closed"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(GatewayError, match=cause):
        read(tmp_path, text)
