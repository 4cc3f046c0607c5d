from pagemill.workers.duties import Office
from pagemill.workers.lifeline import Loop


def loops(office: Office) -> list[Loop]:
    return []
