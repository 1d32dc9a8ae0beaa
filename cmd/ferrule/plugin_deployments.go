package main

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
)

func pluginDeploymentsCommand() *cobra.Command {
	command := &cobra.Command{Use: "deployments", Short: "List the deployed builds, and the connectors that run each", Args: asInUsage}
	return withClient(command, func(command *cobra.Command, api *apiClient, _ []string) error {
		var answer struct {
			Deployments []deployment `json:"deployments"`
		}
		if err := api.do(command.Context(), apiCall{method: http.MethodGet, path: []string{"ferrule", "deployments"}}, &answer); err != nil {
			return err
		}
		if len(answer.Deployments) == 0 {
			printLine(command.OutOrStdout(), "no build is deployed; push one, or put its file in a folder of plugin.path")
			return nil
		}
		rows := [][]string{{"BUILD", "SHA-256", "DEPLOYED", "FROM", "FOR", "CONNECTORS"}}
		for _, d := range answer.Deployments {
			rows = append(rows, []string{d.Build.title(), d.Build.shortHash(), showTime(d.At), d.source(), cmp.Or(strings.Join(d.Only, ", "), "all"), d.users()})
		}
		printTable(command.OutOrStdout(), rows)
		return nil
	})
}

func (d deployment) source() string {
	var sources []string
	if d.Cause == "pushed" {
		sources = append(sources, "push")
	}
	if len(d.Workers) > 0 {
		sources = append(sources, "file on "+strings.Join(d.Workers, ", "))
	}
	return cmp.Or(strings.Join(sources, ", "), "file")
}

// users lists the connectors that run the build, and those that were meant to.
func (d deployment) users() string {
	var users []string
	for _, p := range d.Connectors {
		switch p.Outcome {
		case "skipped":
		case "swapped":
			users = append(users, p.Name)
		default:
			users = append(users, fmt.Sprintf("%s (%s)", p.Name, inWords(p.Outcome)))
		}
	}
	return cmp.Or(strings.Join(users, ", "), "-")
}

func pluginRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove BUILD",
		Short: "Withdraw a pushed build, so that no further connector takes it",
		Long:  "Withdraw a pushed build. Connectors that run it keep it. BUILD is NAME@VERSION, or at least 6 digits of its SHA-256.",
		Args:  asInUsage,
	}
	return withClient(command, func(command *cobra.Command, api *apiClient, args []string) error {
		var answer struct {
			Removed []build `json:"removed"`
		}
		if err := api.do(command.Context(), apiCall{method: http.MethodDelete, path: []string{"ferrule", "deployments", args[0]}}, &answer); err != nil {
			return err
		}
		for _, removed := range answer.Removed {
			printLine(command.OutOrStdout(), "removed %v; a connector that runs it keeps it", removed)
		}
		return nil
	})
}
