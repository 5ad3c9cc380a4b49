from xml.etree import ElementTree

import pytest

from gpudesc import Finding, Severity
from gpudesc.pictures.bit_diagrams import figure
from gpudesc.pictures.canvas import Canvas

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = '</text><script a="b">&\x00\x1b\ud800\uffff'
SHOWN = r'</text><script a="b">&\x00\x1b\ud800\uffff'


def test_text_stays_text_wherever_it_is_put():
    canvas = Canvas(MARKUP)
    canvas.text(0, 10, MARKUP)
    canvas.characters(0, 20, MARKUP, 10)
    canvas.rectangle(0, 0, 5, 5, tip=MARKUP, fill=MARKUP)
    html = figure(MARKUP, MARKUP, canvas, [Finding("rule", Severity.ERROR, "message", MARKUP)])
    root = ElementTree.fromstring(html.replace("<br>", "<br/>").encode())
    assert not [element for element in root.iter() if "script" in element.tag]
    assert "".join(root.itertext()).count(SHOWN) == 7


@pytest.mark.parametrize(
    "draw",
    [
        lambda canvas: canvas.rectangle(400, 250, 100, 50),
        lambda canvas: canvas.line((500, 0), (0, 300), colour="red"),
        lambda canvas: canvas.arrow((0, 0), (500, 300), colour="red"),
        lambda canvas: canvas.text(500, 300, "words", anchor="end"),
        lambda canvas: canvas.characters(450, 300, "01010", 10),
    ],
    ids=range(5),
)
def test_the_sheet_grows_to_hold_a_shape(draw):
    draw(canvas := Canvas())
    assert ElementTree.fromstring(canvas.to_svg()).get("viewBox") == "0 0 512 312"


def test_an_arrow_points_to_its_end():
    canvas = Canvas()
    canvas.arrow((50, 20), (10, 20), colour="red")
    head = ElementTree.fromstring(canvas.to_svg()).find(f"{SVG}polygon")
    assert set(head.get("points").split()) == {"10,20", "17,16", "17,24"}
