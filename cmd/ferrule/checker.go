package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/io/confluent/resources"
)

// A checker prints the problems in files, and remembers whether any was an error.
type checker struct {
	out    io.Writer
	log    hclog.Logger // is used instead of out, if it is set
	failed bool
}

// workerChecker returns the checker for a command that runs a worker. Its standard error is the log, so it must keep the
// log's format.
func (c *cli) workerChecker(command *cobra.Command) *checker {
	if c.json {
		return &checker{log: c.log}
	}
	return &checker{out: command.ErrOrStderr()}
}

func (k *checker) print(where string, p host.Problem) {
	severity, level := "warning", hclog.Warn
	if !p.Warning {
		severity, level = "error", hclog.Error
		k.failed = true
	}
	if k.log != nil {
		k.log.Log(level, p.Error(), "at", where)
		return
	}
	fmt.Fprintf(k.out, "%s: %s: %v\n", where, severity, p)
}

func (k *checker) report(file *configfile.File, problems []host.Problem) {
	for _, p := range slices.Concat(file.Problems, problems) {
		k.print(file.Where(p.Setting), p)
	}
}

// reportSet prints what the set has found since it was last asked.
func (k *checker) reportSet(set *resources.Set) {
	for _, p := range set.TakeProblems() {
		k.print(p.At.String(), p.Problem)
	}
}

// read adds the files' resource documents to set, and returns the files that are flat configs.
func (k *checker) read(set *resources.Set, paths []string) (flat []*configfile.File) {
	for _, path := range paths {
		switch file, err := configfile.ReadAny(path); {
		case err != nil:
			k.print(path, host.Problem{Message: cmp.Or(errors.Unwrap(err), err).Error()}) // The wrapping error only adds the path.
		case len(file.Documents) > 0:
			set.Add(file)
		case file.Config["bootstrap.servers"] != "" && file.Config["connector.class"] == "":
			k.print(path, host.Problem{Message: "it is a worker's file, which goes first for run, and after --worker for the other commands"})
		default:
			flat = append(flat, file)
		}
	}
	k.reportSet(set)
	return flat
}

// readResources is like read, but keeps only the files' streams and secrets.
func (k *checker) readResources(set *resources.Set, paths []string) {
	for _, file := range k.read(set, paths) {
		k.print(file.Path, host.Problem{Message: "it holds no resource documents, which start with kind: stream or kind: secret"})
	}
	set.DropConnections()
}
