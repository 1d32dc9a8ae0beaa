package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/io/zeebe"
)

// zeebeOptions has the Zeebe stand-in print each message to out, log what becomes of each job, and create the jobs of a file, if one is named.
func zeebeOptions(jobsFile string, out io.Writer, log hclog.Logger) (gateway.Options, error) {
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	options := gateway.Options{
		Accepted: func(m gateway.Message) {
			if err := lines.Encode(m); err != nil {
				log.Error("a message cannot be printed", "error", err)
			}
		},
		JobAnswered: func(j gateway.JobStatus) {
			if j.State == gateway.Completed {
				log.Info("Zeebe's job is completed", "type", j.Type, "key", j.Key)
			} else {
				log.Info("Zeebe's job is failed", "type", j.Type, "key", j.Key, "retries", j.Retries, "message", j.ErrorMessage)
			}
		},
	}
	if jobsFile == "" {
		return options, nil
	}
	file, err := os.Open(jobsFile)
	if err != nil {
		return options, fmt.Errorf("--zeebe-jobs: %w", err)
	}
	defer file.Close()
	options.Script, err = gateway.ReadScript(configfile.Text(file))
	if err != nil {
		return options, fmt.Errorf("--zeebe-jobs: %s: %w", jobsFile, err)
	}
	return options, nil
}

func isZeebeClass(name string) bool {
	return slices.ContainsFunc(zeebe.Connectors(), func(class connector.Class) bool { return slices.Contains(class.Names, name) })
}
