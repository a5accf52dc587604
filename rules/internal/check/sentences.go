package check

import (
	"slices"
	"strings"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/syntax"
	"aegis/rules/internal/term"
)

// sentence takes a directive, or a clause whose head the file may define.
func (f *File) sentence(s syntax.Sentence) {
	if s.Term.Is(":-", 1) || s.Term.Is("?-", 1) {
		f.directive(s.Term.Arg(0), s.Line)
		return
	}
	c := logic.NewClause(s)
	if f.definable(c.Head, s.Line) {
		f.Clauses = append(f.Clauses, c)
	}
}

func (f *File) definable(head term.Term, line int) bool {
	key := logic.KeyOf(head)
	_, isOperator := term.OperatorOf(key.Name, key.Arity)
	switch {
	case !head.IsCallable() || head.IsCons():
		f.refuse(line, "start it with a name in lower case", "a clause cannot start with %s", brief(head))
	case isOperator:
		f.refuse(line, "write head :- goal, goal. and check the full stop of the line before", "this clause would redefine the operator %s", key)
	case logic.IsBuiltin(key) || isSystem(key):
		f.refuse(line, "give yours another name, or remove it and use the built-in one", "%s is built in and cannot be redefined", key)
	default:
		return true
	}
	return false
}

func (f *File) directive(d term.Term, line int) {
	switch {
	case d.Is("dynamic", 1), d.Is("discontiguous", 1):
		f.indicators(d.Arg(0), line, d.Name() == "dynamic")
	case d.Name() == "dynamic" || d.Name() == "discontiguous":
		f.refuse(line, "write :- "+d.Name()+" name/1, other/2.", "%s is not a directive", brief(d))
	case d.Is("use_module", 1) && slices.Contains([]string{"library(lists)", "library(apply)", "library(aggregate)"}, d.Arg(0).String()):
	default:
		f.refuse(line, "remove it: only dynamic, discontiguous and use_module of library(lists), (apply) or (aggregate) are taken",
			"the directive %s could change how the rules are read or run", brief(d))
	}
}

func (f *File) indicators(t term.Term, line int, declare bool) {
	const maxArity = 255
	switch {
	case t.IsNil():
	case t.Is(",", 2), t.IsCons():
		f.indicators(t.Arg(0), line, declare)
		f.indicators(t.Arg(1), line, declare)
	case t.Is("/", 2) && t.Arg(0).Kind() == term.Atom && t.Arg(1).Kind() == term.Int && t.Arg(1).Key() <= maxArity:
		head := term.NewCompound(t.Arg(0).Name(), make([]term.Term, t.Arg(1).Int())...)
		// A file that also runs in SWI-Prolog declares what the gate supplies.
		if p := head.Indicator(); p == "reading/2" || p == "holds/1" || p == "held_for/2" {
			return
		}
		if f.definable(head, line) && declare {
			f.declared = append(f.declared, logic.KeyOf(head))
		}
	default:
		f.refuse(line, "write name/arity, as in harmful_action/1", "%s does not name a predicate", brief(t))
	}
}

// system lists the predicates that SWI-Prolog would not let a file define, and its hooks that rewrite a file.
const system = ` !/0 abolish/1 acyclic_term/1 arg/3 assert/1 asserta/1 assertz/1 at_end_of_stream/0 at_end_of_stream/1
	atom_chars/2 atom_codes/2 atom_concat/3 bagof/3 callable/1 catch/3 char_code/2 char_conversion/2 clause/2 close/1 close/2
	compare/3 copy_term/2 current_char_conversion/2 current_input/1 current_op/3 current_output/1 current_predicate/1
	current_prolog_flag/2 end_of_file/0 flush_output/0 flush_output/1 functor/3 get_byte/1 get_byte/2 get_char/1 get_char/2
	get_code/1 get_code/2 goal_expansion/2 goal_expansion/4 halt/0 halt/1 keysort/2 message_queue_create/2
	message_queue_destroy/1 message_queue_property/2 mutex_create/2 mutex_destroy/1 mutex_lock/1 mutex_property/2
	mutex_trylock/1 mutex_unlock/1 nl/0 nl/1 number_chars/2 number_codes/2 numbervars/3 op/3 open/3 open/4 peek_byte/1
	peek_byte/2 peek_char/1 peek_char/2 peek_code/1 peek_code/2 phrase/2 phrase/3 predicate_property/2 put_byte/1 put_byte/2
	put_char/1 put_char/2 put_code/1 put_code/2 read/1 read/2 read_term/2 read_term/3 repeat/0 retract/1 retractall/1
	set_input/1 set_output/1 set_prolog_flag/2 set_stream_position/2 setof/3 stream_property/2 subsumes_term/2
	term_expansion/2 term_expansion/4 term_variables/2 thread_create/3 thread_detach/1 thread_get_message/1
	thread_get_message/2 thread_get_message/3 thread_peek_message/1 thread_peek_message/2 thread_property/2 thread_self/1
	thread_send_message/2 thread_signal/2 throw/1 unify_with_occurs_check/2 with_mutex/2 write/1 write/2 write_canonical/1
	write_canonical/2 write_term/2 write_term/3 writeq/1 writeq/2 `

var systemPredicates = strings.Fields(system)

func isSystem(key logic.Key) bool { return slices.Contains(systemPredicates, key.String()) }
