"""The expressions of a launch file, on 64-bit integers, doubles and arrays of either."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import xxhash

Value = int | float | np.ndarray

TOKEN = re.compile(r"0x[\da-fA-F]+|\d+\.?\d*(?:[eE][-+]?\d+)?|\w+|[<>=!]=|<<|>>|&&|\|\||\S")
UNIT = re.compile(r"([KMGT]?)(?:I?B)?", re.IGNORECASE)


def is_whole(*values: Value) -> bool:
    return np.result_type(*values).kind != "f"


def divide(a: Value, b: Value) -> Value:
    return (a - np.fmod(a, b)) // b if is_whole(a, b) else a / b


def truth(test: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: np.multiply(np.int64(1), test(a, b))


def random(seeds: Value) -> Value:
    def one(seed: int) -> int:
        return xxhash.xxh3_64_intdigest(int(seed).to_bytes(8, "little", signed=True)) >> 33

    return np.vectorize(one, otypes=[np.int64])(seeds)


# C's binary operators, from the loosest to the tightest.
LEVELS: list[dict[str, Callable[[Value, Value], Value]]] = [
    {"||": truth(np.logical_or)},
    {"&&": truth(np.logical_and)},
    {"|": np.bitwise_or},
    {"^": np.bitwise_xor},
    {"&": np.bitwise_and},
    {"==": truth(np.equal), "!=": truth(np.not_equal)},
    {
        "<": truth(np.less),
        "<=": truth(np.less_equal),
        ">": truth(np.greater),
        ">=": truth(np.greater_equal),
    },
    {"<<": np.left_shift, ">>": np.right_shift},
    {"+": np.add, "-": np.subtract},
    {"*": np.multiply, "/": divide, "%": np.fmod},
]

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "min": np.minimum,
    "max": np.maximum,
    "ceil_div": lambda a, b: -(-a // b),
    "if": np.where,
    "random": random,
}


class Parser:
    """Evaluates as it parses. The tokens are reversed, so that the next one is the last."""

    def __init__(self, text: str, names: Mapping[str, Value]) -> None:
        self.tokens = ["the end", *reversed(TOKEN.findall(text))]
        self.names = names

    def expect(self, token: str) -> None:
        if (found := self.tokens.pop()) != token:
            raise ValueError(f"expected {token}, and found {found}")

    def binary(self, level: int = 0) -> Value:
        if level == len(LEVELS):
            return self.operand()
        value = self.binary(level + 1)
        while self.tokens[-1] in LEVELS[level]:
            value = LEVELS[level][self.tokens.pop()](value, self.binary(level + 1))
        return value

    def arguments(self, close: str) -> list[Value]:
        values = [self.binary()]
        while self.tokens[-1] == ",":
            self.tokens.pop()
            values.append(self.binary())
        self.expect(close)
        return values

    def operand(self) -> Value:
        token = self.tokens.pop()
        if token == "-":
            return -self.operand()
        if token == "(":
            return self.arguments(")")[0]
        if token[0].isdigit():
            return self.number(token)
        if token in FUNCTIONS and self.tokens[-1] == "(":
            self.tokens.pop()
            return FUNCTIONS[token](*self.arguments(")"))
        if token not in self.names:
            raise ValueError(f"expected a number or a name, and found {token}")
        # There is one GPU, so every copy of a buffer is the same.
        if self.tokens[-1] == "[":
            self.tokens.pop()
            self.arguments("]")
        return self.names[token]

    def number(self, token: str) -> Value:
        if token.startswith("0x"):
            return int(token, 16)
        value = int(token) if token.isdigit() else float(token)
        if unit := UNIT.fullmatch(self.tokens[-1]):
            self.tokens.pop()
            return int(value * 1024 ** " KMGT".index(unit[1].upper() or " "))
        return value


def evaluate(formula: str | float, names: Mapping[str, Value]) -> Value:
    if not isinstance(formula, str):
        return formula
    parser = Parser(formula, names)
    value = parser.binary()
    parser.expect("the end")
    return value
