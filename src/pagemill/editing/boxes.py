"""Measures of bounding boxes."""

from pagemill.results import Box


def area(box: Box) -> int:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def common_area(one: Box, other: Box) -> int:
    return area((max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])))


def intersection_over_union(one: Box, other: Box) -> float:
    common = common_area(one, other)
    return common / max(area(one) + area(other) - common, 1)


def gap(one: Box, other: Box) -> int:
    """0 if they touch."""
    return max(one[0] - other[2], other[0] - one[2], one[1] - other[3], other[1] - one[3], 0)


def centre(box: Box) -> Box:
    x, y = (box[0] + box[2]) // 2, (box[1] + box[3]) // 2
    return x, y, x, y
