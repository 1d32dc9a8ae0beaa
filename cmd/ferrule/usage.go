package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

// group returns a command that only holds subcommands. By default, cobra would print help and succeed when a subcommand
// is misspelt.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var names []string
	for _, command := range commands {
		names = append(names, command.Name())
	}
	parent := &cobra.Command{
		Use:   name + " COMMAND",
		Short: short,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("name a command: %s", strings.Join(names, ", "))
			}
			return fmt.Errorf("unknown command %q%s", args[0], settings.Suggest(args[0], names))
		},
		Run: func(*cobra.Command, []string) {},
	}
	parent.AddCommand(commands...)
	return parent
}

// operand is an argument in a usage line: FILE, [FILE] if it is optional, and FILE... if it may be repeated.
var operand = regexp.MustCompile(`\[?[A-Z]\S*`)

// asInUsage checks the arguments against the command's usage line, and names the one that is missing or extra.
func asInUsage(command *cobra.Command, args []string) error {
	operands := operand.FindAllString(command.Use, -1)
	switch {
	case len(args) < len(operands) && !strings.HasPrefix(operands[len(args)], "["):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(operands[len(args)], "..."))
	case len(args) > len(operands) && !strings.Contains(command.Use, "..."):
		return fmt.Errorf("there is no place for the argument %q", args[len(operands)])
	}
	return nil
}
