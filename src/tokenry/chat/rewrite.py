"""Rewrites a template's syntax tree so that all it builds and writes goes through hooks.

Jinja's sandbox sees calls, attributes and arithmetic, but not output, `~`, literals, slices,
comparisons or loops. Each of those is wrapped here in a filter, which the sandbox supplies.
"""

from typing import ClassVar

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

HOOK = "hook "
"""Starts the name of each hook. No template can spell a filter that has a space in its name."""


class GenerationBlocks(Extension):
    """`{% generation %}`, with which a template's author marks what the model writes."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, _hook("mark", None), lineno=line)


def _hook(name: str, subject: nodes.Expr | None, *others: nodes.Expr) -> nodes.Filter:
    line = 0 if subject is None else subject.lineno
    return nodes.Filter(subject, HOOK + name, list(others), [], None, None, lineno=line)


class Rewriter(NodeTransformer):
    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        node.nodes = [_hook("write", self.visit(child)) for child in node.nodes]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _hook("concat", *map(self.visit, node.nodes))

    def visit_Add(self, node: nodes.Expr) -> nodes.Node:
        operands = []
        while isinstance(node, nodes.Add):
            operands.append(node.right)
            node = node.left
        return _hook("add", *map(self.visit, [node, *reversed(operands)]))

    def visit_For(self, node: nodes.For) -> list[nodes.Node]:
        self.generic_visit(node)
        node.iter = _hook("open", node.iter)
        item: nodes.Expr = nodes.Const(None, lineno=node.lineno)
        if isinstance(node.target, nodes.Name):
            item = nodes.Name(node.target.name, "load", lineno=node.lineno)
        node.body.insert(0, nodes.ExprStmt(_hook("enter", item), lineno=node.lineno))
        close = _hook("close", nodes.Const(None, lineno=node.lineno))
        return [node, nodes.ExprStmt(close, lineno=node.lineno)]

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        quick = all(
            isinstance(each.expr, nodes.Const) and each.op not in ("in", "notin")
            for each in node.ops
        )
        return node if quick else _hook("tick", node)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        return _hook("hold", node) if isinstance(node.arg, nodes.Slice) else node

    def visit_List(self, node: nodes.List | nodes.Tuple | nodes.Dict) -> nodes.Node:
        self.generic_visit(node)
        is_target = getattr(node, "ctx", "load") != "load"
        is_constant = node.find((nodes.Name, nodes.Filter, nodes.BinExpr, nodes.Call)) is None
        return node if is_target or is_constant else _hook("hold", node)

    visit_Tuple = visit_Dict = visit_List
