"""Carry a frame's XMP over to the fused picture."""

import re
from collections.abc import Iterator, Mapping
from xml.dom import minidom
from xml.parsers.expat import ExpatError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
MAX_IN_JPEG = 65_500  # bytes: what is left of a segment after its name
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'.encode()
_WRAPPER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{}<?xpacket end="w"?>'
_PANORAMA = "http://ns.google.com/photos/1.0/panorama/"
# Gain maps, embedded videos, depth maps, and edits that a raw editor would apply a second time.
_STALE_SPACES = re.compile(
    r"hdr-gain-map|HDRGainMap|pixeldatainfo|photos/1\.0/(container|camera|depthmap|image)|photos/dd/"
    r"|camera-raw|darktable|xmp/note"
)
_STALE_NAMES = {
    *("Orientation", "ImageWidth", "ImageLength", "PixelXDimension", "PixelYDimension", "BitsPerSample"),
    *("Thumbnails", "ICCProfile", "ColorSpace", "ColorMode", "format", "DocumentAncestors"),
}


def carried(xmp: bytes, zoom: float = 1, limit: int | None = None, description: str = "") -> bytes:
    """The packet without what was true of the source alone. A damaged one counts as empty.

    `zoom` scales a panorama's sizes, the largest properties give way to fit `limit` bytes, and `description`
    is a further rdf:Description.
    """
    try:
        document = minidom.parseString(xmp.strip(b"\0 \r\n"))
        root = document.getElementsByTagNameNS(RDF, "RDF")[0]
    except (ExpatError, IndexError, LookupError, ValueError):
        return carried(_EMPTY, description=description) if description else b""
    for owner, node in list(_properties(root)):
        if _STALE_SPACES.search(node.namespaceURI or "") or node.localName in _STALE_NAMES:
            _remove(owner, node)
        elif node.namespaceURI == _PANORAMA and str(node.localName).endswith("Pixels") and _text(node).isdecimal():
            node.childNodes[0].nodeValue = scaled = str(round(int(_text(node)) * zoom))
            if isinstance(node, minidom.Attr):
                node.value = scaled
    _forget_stale_spaces(document)
    by_size = sorted(_properties(root), key=lambda found: len(_text(found[1])))
    if description:
        added = minidom.parseString(description).documentElement
        assert added is not None
        root.insertBefore(document.importNode(added, True), root.firstChild)
    while True:
        assert document.documentElement is not None
        packet = _WRAPPER.format(document.documentElement.toxml())
        if limit is None or len(packet.encode()) <= limit:
            return packet.encode()
        if not by_size:
            return carried(b"", description=description)
        _remove(*by_size.pop())


def attributes(prefix: str, values: Mapping[str, object]) -> str:
    return " ".join(f'{prefix}:{name}="{value}"' for name, value in values.items())


def _properties(root: minidom.Element) -> Iterator[tuple[minidom.Element, minidom.Attr | minidom.Element]]:
    """A property is an attribute or a child of a top-level description."""
    for owner in root.childNodes:
        if isinstance(owner, minidom.Element):
            for node in (*owner.attributes.values(), *owner.childNodes):
                if isinstance(node, minidom.Attr | minidom.Element) and node.prefix not in ("xmlns", "rdf"):
                    yield owner, node


def _text(node: minidom.Attr | minidom.Element) -> str:
    return node.value if isinstance(node, minidom.Attr) else "".join(child.toxml() for child in node.childNodes)


def _remove(owner: minidom.Element, node: minidom.Attr | minidom.Element) -> None:
    if isinstance(node, minidom.Attr):
        owner.removeAttribute(node.name)
    else:
        owner.removeChild(node)


def _forget_stale_spaces(document: minidom.Document) -> None:
    """Some viewers take the mere declaration of a gain map's namespace for a gain map."""
    elements = document.getElementsByTagName("*")
    used = {node.namespaceURI for element in elements for node in (element, *element.attributes.values())}
    for element in elements:
        for name, value in element.attributes.items():
            if name.startswith("xmlns:") and _STALE_SPACES.search(value) and value not in used:
                element.removeAttribute(name)
