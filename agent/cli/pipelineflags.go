package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/pipelines"
)

// pipelineFlags name a pipeline and its data directory.
type pipelineFlags struct {
	components pipelines.Components
	files      []string
	dataDir    string
}

func (f *pipelineFlags) addFiles(cmd *cobra.Command) {
	cmd.PersistentFlags().StringArrayVarP(&f.files, "file", "f", nil, "a pipeline file, or a folder of *.hcl files; may be repeated")
	cobra.CheckErr(cmd.MarkPersistentFlagFilename("file", "hcl"))
}

func (f *pipelineFlags) addFilesAndDataDir(cmd *cobra.Command) {
	f.addFiles(cmd)
	cmd.PersistentFlags().StringVar(&f.dataDir, "data-dir", "", "the data directory, in place of the pipeline's data_dir")
	cobra.CheckErr(cmd.MarkPersistentFlagDirname("data-dir"))
}

// noFileArgs is cobra.NoArgs for a command whose file is easily given without -f.
func noFileArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("a pipeline file is named with -f: -f %s", args[0])
	}
	return nil
}

// load prints the pipeline's errors and, if asked, its warnings.
func (f *pipelineFlags) load(cmd *cobra.Command, warn bool) (*pipelines.Pipeline, error) {
	if len(f.files) == 0 {
		return nil, usageErrorf("name a pipeline file with -f")
	}
	pipeline, report := pipelines.Load(f.files, f.components)
	if warn || pipeline == nil {
		fmt.Fprint(cmd.ErrOrStderr(), report)
	}
	if pipeline == nil {
		return nil, usageErrorf("the pipeline is not valid")
	}
	return pipeline, nil
}

// findDataDir returns an absolute path. It needs nothing of the pipeline's files but data_dir.
func (f *pipelineFlags) findDataDir(cmd *cobra.Command) (string, error) {
	if f.dataDir != "" {
		return filepath.Abs(f.dataDir)
	}
	if len(f.files) == 0 {
		return "", usageErrorf("name a pipeline file with -f; or name the data directory with --data-dir")
	}
	dir, report := pipelines.DataDirOf(f.files)
	if dir == "" {
		fmt.Fprint(cmd.ErrOrStderr(), report)
		return "", usageErrorf("the pipeline does not tell its data directory; name that with --data-dir")
	}
	return dir, nil
}

// inDataDir returns the RunE of a command that works on what a run has stored.
func (f *pipelineFlags) inDataDir(work func(cmd *cobra.Command, dataDir string, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		dir, err := f.findDataDir(cmd)
		if err != nil {
			return err
		}
		if err := deadletter.In(dir).Exists(); err != nil {
			return fmt.Errorf("no agent has run with the data directory %s: %w", dir, err)
		}
		return work(cmd, dir, args)
	}
}
