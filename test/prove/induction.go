package main

import (
	"errors"
	"fmt"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"aegis/test/prove/smt"
)

// checkInductionIsComplete makes sure that "every call" in the properties is
// every way there is to change a part of a Kernel from outside its package.
func checkInductionIsComplete(p *smt.Package) error {
	after, kernel := p.Func("after"), p.Type("Kernel")
	if after == nil || kernel == nil {
		return errors.New("the package needs a type Kernel, and a function after that makes any one call on it")
	}
	for field := range kernel.Type().Underlying().(*types.Struct).Fields() {
		if field.Exported() || field.Embedded() {
			return fmt.Errorf("the field %s is exported or embedded, so it can be changed without a call", field.Name())
		}
	}
	called := calledBy(after)
	for _, entrance := range entrances(p) {
		if !called[entrance] {
			return fmt.Errorf("%s is exported, so the function after in %s must call it", entrance.Name(), propertiesFile)
		}
		for result := range entrance.Type().(*types.Signature).Results().Variables() {
			if _, ok := result.Type().Underlying().(*types.Pointer); ok {
				return fmt.Errorf("%s returns a pointer, through which a Kernel could be changed without a call", entrance.Name())
			}
		}
	}
	return nil
}

func calledBy(function *ssa.Function) map[types.Object]bool {
	called := map[types.Object]bool{}
	for _, block := range function.Blocks {
		for _, instruction := range block.Instrs {
			if call, ok := instruction.(*ssa.Call); ok && call.Call.StaticCallee() != nil {
				called[call.Call.StaticCallee().Object()] = true
			}
		}
	}
	return called
}

// entrances are the exported functions, variables and methods of any type, bar the properties.
func entrances(p *smt.Package) (all []types.Object) {
	scope := p.Pkg.Scope()
	for _, name := range scope.Names() {
		switch object := scope.Lookup(name).(type) {
		case *types.Func:
			if !isProperty(name) {
				all = append(all, object)
			}
		case *types.Var:
			all = append(all, object)
		case *types.TypeName:
			if named, ok := object.Type().(*types.Named); ok {
				for method := range named.Methods() {
					all = append(all, method)
				}
			}
		}
	}
	return slices.DeleteFunc(all, func(object types.Object) bool { return !object.Exported() })
}
