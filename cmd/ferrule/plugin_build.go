package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/atomicfile"
	"github.com/ferrule-connect/ferrule/internal/scaffold"
)

func pluginBuildCommand() *cobra.Command {
	var output string
	var flags workerFlags
	command := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Compile a plugin, check it as a worker would, and put it in place in one step",
		Args:  asInUsage,
		RunE: func(command *cobra.Command, args []string) error {
			dir := "."
			if len(args) == 1 {
				dir = args[0]
			}
			target, err := buildTarget(dir, output)
			if err != nil {
				return err
			}
			wasm, err := scaffold.Build(command.Context(), dir, command.ErrOrStderr())
			if err != nil {
				return err
			}
			file, err := loadAlone(command, flags, target, func(path string) error { return os.WriteFile(path, wasm, 0o600) })
			if err != nil {
				return err
			}
			if file.Err != nil {
				return fmt.Errorf("%s is not written, since a worker would refuse the build: %w", target, file.Err)
			}
			if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
				return err
			}
			if err := atomicfile.Publish(target, wasm); err != nil {
				return err
			}
			return printPlugin(command.OutOrStdout(), file, false)
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "the .wasm `file` to write, or a folder for it (default DIR)")
	command.Flags().StringVar(&flags.file, "worker", "", "a worker's `file`, for the limits to check against")
	return command
}

// buildTarget returns the file that -o stands for.
func buildTarget(dir, output string) (string, error) {
	info, err := os.Stat(output)
	isDir := err == nil && info.IsDir()
	if isDir || output == "" || os.IsPathSeparator(output[len(output)-1]) {
		module, _, err := scaffold.Names(dir)
		return filepath.Join(cmp.Or(output, dir), module+".wasm"), err
	}
	if !isPluginName(filepath.Base(output)) {
		return "", fmt.Errorf("-o %s: a worker reads only files that end in .wasm and are not hidden; name one, or a folder with a / after it", output)
	}
	return output, nil
}

func isPluginName(name string) bool {
	return hasEnding(name, ".wasm") && !strings.HasPrefix(name, ".")
}

// loadAlone loads the file that create makes, and reports it under path. The file is created in a temporary folder, so
// that it is loaded exactly as a worker would load it, but without the files next to path.
func loadAlone(command *cobra.Command, flags workerFlags, path string, create func(string) error) (host.PluginFile, error) {
	dir, err := os.MkdirTemp("", "ferrule-plugin-")
	if err != nil {
		return host.PluginFile{}, err
	}
	defer os.RemoveAll(dir)
	// The file keeps its name, because that is the type name of an Extism plugin.
	stem := strings.Trim(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), ".")
	if err := create(filepath.Join(dir, cmp.Or(stem, "plugin")+".wasm")); err != nil {
		return host.PluginFile{}, err
	}
	flags.pluginPath = []string{dir}
	worker, err := quietWorker(command, &flags)
	if err := cmp.Or(err, command.Context().Err()); err != nil {
		return host.PluginFile{}, err
	}
	for _, file := range worker.PluginFiles() {
		file.Path = path
		return file, nil
	}
	return host.PluginFile{}, fmt.Errorf("%s is not a file", path)
}
