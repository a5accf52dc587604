package smt

import (
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// Go does not say whether a in `a + up(&a)` is read before the call or after it, and gc and go/ssa
// choose differently. So a call that writes through its arguments has to stand alone.

// callInOrder translates a call, and refuses it if its place in an expression could matter.
func (fr *frame) callInOrder(call *ssa.Call, callee *ssa.Function) value {
	args, before := fr.list(call.Call.Args), len(fr.stored)
	result := fr.call(callee, args, fr.reached)
	// Pointers are never stored, so the callee reaches no other variable of the caller's.
	written := func(arg value) bool {
		p, ok := arg.(pointer)
		return ok && slices.Contains(fr.stored[before:], p.variable)
	}
	if slices.ContainsFunc(args, written) && !fr.source.loneCalls[call.Pos()] {
		panic(unsupported("a call that changes a variable inside a larger expression"))
	}
	return result
}

// loneCalls gives the opening bracket of each call that is all of a statement, a condition,
// a result or a value given to plain variables, bar the operators whose order Go fixes.
func loneCalls(files []*ast.File) map[token.Pos]bool {
	lone := map[token.Pos]bool{}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			markCalls(lone, soleExpression(node))
		}
	}
	return lone
}

// soleExpression is the expression of a statement that evaluates no other, or else nil.
func soleExpression(node ast.Node) ast.Expr {
	switch statement := node.(type) {
	case *ast.ExprStmt:
		return statement.X
	case *ast.IfStmt:
		return statement.Cond
	case *ast.ReturnStmt:
		if len(statement.Results) == 1 {
			return statement.Results[0]
		}
	case *ast.AssignStmt:
		readsLeft := statement.Tok != token.ASSIGN && statement.Tok != token.DEFINE
		for _, left := range statement.Lhs {
			_, plain := left.(*ast.Ident)
			readsLeft = readsLeft || !plain
		}
		if len(statement.Rhs) == 1 && !readsLeft {
			return statement.Rhs[0]
		}
	}
	return nil
}

func markCalls(lone map[token.Pos]bool, expression ast.Expr) {
	switch e := ast.Unparen(expression).(type) {
	case *ast.CallExpr:
		lone[e.Lparen] = true
	case *ast.UnaryExpr:
		markCalls(lone, e.X)
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			markCalls(lone, e.X)
			markCalls(lone, e.Y)
		}
	}
}
