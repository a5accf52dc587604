package talk

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/parts"
	"aegis/rules"
)

// completeFromRules offers words from the rules of the gate on this machine, and nothing if they cannot be read.
func completeFromRules(offer func(program *rules.Program, words []string) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, words []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		cfg, err := cli.LoadConfig(cmd)
		if err != nil || cmd.Flags().Changed("broker") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		program, err := parts.LoadRules(cfg)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		offered := offer(program, words)
		if len(offered) > 0 && strings.HasSuffix(offered[0], "=") {
			return offered, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}

func actionsAndArguments(program *rules.Program, words []string) (offered []cobra.Completion) {
	for _, action := range program.Catalogue() {
		var schema struct {
			Required []string `json:"required"`
		}
		switch {
		case len(words) == 0:
			offered = append(offered, cobra.CompletionWithDesc(action.Name, cli.Printable(action.Description)))
		case rules.Sanitize(words[0]) == action.Name && json.Unmarshal(action.Schema, &schema) == nil:
			return notYetGiven(schema.Required, words)
		}
	}
	return offered
}

func sensors(program *rules.Program, words []string) []cobra.Completion {
	var names []string
	for _, sensor := range program.Sensors() {
		names = append(names, sensor.Name)
	}
	return notYetGiven(names, words)
}

func notYetGiven(names, words []string) (offered []cobra.Completion) {
	for _, name := range names {
		if !slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, name+"=") }) {
			offered = append(offered, name+"=")
		}
	}
	return offered
}
