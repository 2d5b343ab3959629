"""Rewrites a template's syntax tree so that all it builds and writes goes through hooks.

Jinja's sandbox sees calls, attributes and arithmetic, but not output, `~`, literals, slices,
comparisons or loops. Each of those is wrapped here in a filter, which is the method of that name
of a `Rendering`:

    {% for m in messages %}{{ m.role ~ ":" }}{% endfor %}

    for m in open(messages):
        enter(m)
        write(tilde(m.role, ":"))
    close()

The hook `hold` weighs a new value, and `tick` reads the clock after a step that may be slow.
"""

from typing import Any, ClassVar

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from tokenry.chat.sandbox.limits import MAX_CHOICES, MAX_DEPTHS, MAX_NODES, LimitError, check_bits

HOOK = "hook "
"""Starts the name of each hook. No template can spell a filter that has a space in its name."""

_CONSTANT = (nodes.Literal, nodes.Pair)
_OTHER_FILES = (nodes.Extends, nodes.FromImport, nodes.Import, nodes.Include)
_QUICK_TESTS = {"defined", "false", "iterable", "mapping", "none", "string", "true", "undefined"}


class GenerationBlocks(Extension):
    """`{% generation %}`, with which a template's author marks what the model writes."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, _hook("mark", None), lineno=line)


def check_size(tree: nodes.Template) -> None:
    """Refuse a template that would take too long, or too much memory, to compile.

    No clock can stop Jinja's compiler. It walks a node again for each one around it, and copies its
    table of names at each branch.
    """
    count = depths = branches = 0
    names: set[str] = set()
    unseen: list[tuple[nodes.Node, int]] = [(tree, 0)]
    while unseen:
        node, depth = unseen.pop()
        if isinstance(node, _OTHER_FILES) or (isinstance(node, nodes.Block) and node.scoped):
            raise LimitError(f"line {node.lineno} has a tag for templates of several files")
        if isinstance(node, nodes.Name):
            names.add(node.name)
        count, depths = count + 1, depths + depth
        branches += isinstance(node, nodes.If)
        unseen += [(child, depth + 1) for child in node.iter_child_nodes()]
        for amount, limit, what in (
            (count, MAX_NODES, "its expressions and tags"),
            (depths, MAX_DEPTHS, "the depths of its expressions and tags"),
            (branches * len(names), MAX_CHOICES, "its branches times its names"),
        ):
            if amount > limit:
                raise LimitError(f"{what} come to more than the limit of {limit:,}")


def names_in(tree: nodes.Template) -> frozenset[str]:
    """The names that a template reads, but for its own, which it sets and never tests for."""
    names = list(tree.find_all(nodes.Name))
    own = {each.name for each in names if each.ctx != "load"}
    own |= {macro.name for macro in tree.find_all(nodes.Macro)} | {"loop"}
    own -= {
        each.node.name
        for each in tree.find_all((nodes.Test, nodes.Filter))
        if each.name in ("defined", "undefined", "default", "d")
        and isinstance(each.node, nodes.Name)
    }
    return frozenset(each.name for each in names) - own


def _hook(name: str, subject: Any, *others: Any) -> nodes.Filter:
    """The node that calls the hook `name`. In a filter block, `subject` is None."""
    line = 0 if subject is None else subject.lineno
    return nodes.Filter(subject, HOOK + name, list(others), [], None, None, lineno=line)


def _indexed_by(target: nodes.Name, loop: nodes.For) -> list[str]:
    """The variables that a loop indexes with its item, as in `messages[i]`."""
    names = [
        each.node.name
        for each in loop.find_all(nodes.Getitem)
        if isinstance(each.node, nodes.Name)
        and isinstance(each.arg, nodes.Name)
        and each.arg.name == target.name
    ]
    return list(dict.fromkeys(names))


class Rewriter(NodeTransformer):
    """Wraps nodes in hooks. Jinja calls each `visit_` method for the nodes of that class."""

    def visit_Const(self, node: nodes.Const) -> nodes.Node:
        if isinstance(node.value, int):
            check_bits(node.value.bit_length())
        return node

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        node.nodes = [_hook("write", self.visit(child)) for child in node.nodes]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _hook("tilde", *map(self.visit, node.nodes))

    def visit_Add(self, node: nodes.Expr) -> nodes.Node:
        # `a + b + c` is parsed as `(a + b) + c`. One hook for the chain copies the text once.
        operands = []
        while isinstance(node, nodes.Add):
            operands.append(node.right)
            node = node.left
        return _hook("add", *map(self.visit, [node, *reversed(operands)]))

    def visit_For(self, node: nodes.For) -> list[nodes.Node]:
        self.generic_visit(node)
        node.iter = _hook("open", node.iter)
        node.test = node.test and _hook("tick", node.test)
        item: list[nodes.Expr] = [nodes.Const(None, lineno=node.lineno)]
        if isinstance(node.target, nodes.Name):
            names = [node.target.name, *_indexed_by(node.target, node)]
            item = [nodes.Name(name, "load", lineno=node.lineno) for name in names]
        node.body.insert(0, nodes.ExprStmt(_hook("enter", *item), lineno=node.lineno))
        close = _hook("close", nodes.Const(None, lineno=node.lineno))
        return [node, nodes.ExprStmt(close, lineno=node.lineno)]

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        # A comparison with a constant takes no longer than the constant is long.
        quick = all(
            isinstance(each.expr, nodes.Const) and each.op not in ("in", "notin")
            for each in node.ops
        )
        return node if quick else _hook("tick", node)

    def visit_Test(self, node: nodes.Test) -> nodes.Node:
        self.generic_visit(node)
        return node if node.name in _QUICK_TESTS else _hook("tick", node)

    def visit_Sub(self, node: nodes.Sub) -> nodes.Node:
        self.generic_visit(node)
        return _hook("hold", node)  # Of two views of keys, it is a new set.

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.arg, nodes.Const):
            return node
        return _hook("hold" if isinstance(node.arg, nodes.Slice) else "tick", node)

    def visit_List(self, node: nodes.List | nodes.Tuple | nodes.Dict) -> nodes.Node:
        self.generic_visit(node)
        # A tuple may be the target of an assignment, as in `for key, value in ...`.
        is_target = getattr(node, "ctx", "load") != "load"
        is_constant = all(isinstance(each, _CONSTANT) for each in node.find_all(nodes.Node))
        return node if is_target or is_constant else _hook("hold", node)

    visit_Tuple = visit_Dict = visit_List
