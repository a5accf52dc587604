package wire

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Unmarshal reads one JSON object within the limits, and refuses unknown and
// repeated members. The error is an *Error whose reason names the cause.
func Unmarshal(data []byte, into any) error {
	if len(data) > MaxMessageBytes {
		return ErrTooLarge
	}
	if tooDeep(data) {
		return Errorf(CodeMalformed, "nested deeper than %d levels", MaxDepth)
	}
	err := json.Unmarshal(data, into, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	var meaning *json.SemanticError
	var syntax *jsontext.SyntacticError
	switch {
	case !utf8.Valid(data):
		return Errorf(CodeMalformed, "the message is not UTF-8")
	case errors.As(err, &meaning):
		return describeMeaning(meaning)
	case !errors.As(err, &syntax):
		return Errorf(CodeMalformed, "%v", err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return Errorf(CodeMalformed, "repeated member %q", syntax.JSONPointer.LastToken())
	default:
		return Errorf(CodeMalformed, "not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
}

func tooDeep(data []byte) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxDepth {
		return false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data))
	for tokens.StackDepth() <= MaxDepth {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

func describeMeaning(e *json.SemanticError) error {
	member := e.JSONPointer.LastToken()
	switch {
	case errors.Is(e, json.ErrUnknownName):
		return Errorf(CodeMalformed, "unknown member %q (names are case-sensitive)", member)
	case e.JSONPointer == "":
		return Errorf(CodeMalformed, "a message is one JSON object")
	}
	want := "an integer"
	switch e.GoType.Kind() {
	case reflect.String:
		want = "a string"
	case reflect.Map:
		want = "an object"
	case reflect.Bool:
		want = "true"
	case reflect.Float64, reflect.Interface:
		want = "a finite number"
	}
	return Errorf(CodeMalformed, "member %q must be %s", member, want)
}

// refuseCaseTwins refuses names that a reader which ignores case would take for one.
func refuseCaseTwins(value any) error {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := refuseCaseTwins(item); err != nil {
				return err
			}
		}
	case map[string]any:
		byFold := map[string]string{}
		for name, item := range value {
			fold := strings.ToLower(name)
			if twin, seen := byFold[fold]; seen {
				return Errorf(CodeMalformed, "members %q and %q differ only by case", min(name, twin), max(name, twin))
			}
			byFold[fold] = name
			if err := refuseCaseTwins(item); err != nil {
				return err
			}
		}
	}
	return nil
}
