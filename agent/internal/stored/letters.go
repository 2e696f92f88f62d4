package stored

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/deadletter"
)

// ListLetters prints a row for each dead letter or, as JSON, an object for each of its events.
func ListLetters(out io.Writer, dataDir string, ids []string, asJSON bool) error {
	files, err := selectLetters(dataDir, ids)
	if err != nil {
		return err
	}
	var table interface {
		io.Writer
		Flush() error
	} = bufio.NewWriter(out)
	show := printLetterJSON
	if !asJSON {
		table, show = tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), printLetterRow
		fmt.Fprintln(table, "ID\tSTATE\tTIME\tFROM\tEVENTS\tBYTES\tFILE\tOFFSET\tREASON")
	}
	for _, file := range files {
		letter, readErr := file.Read()
		if readErr == nil {
			err = errors.Join(err, show(table, file, letter))
			letter.Events.Release()
		} else if !errors.Is(readErr, fs.ErrNotExist) { // else replayed meanwhile
			err = errors.Join(err, readErr)
		}
	}
	return errors.Join(table.Flush(), err)
}

func stateOf(file deadletter.File) string {
	if file.Queued {
		return "queued"
	}
	return "held"
}

func printLetterRow(out io.Writer, file deadletter.File, letter deadletter.Letter) error {
	path, _ := letter.Events.Header(0, "file")
	offset, _ := letter.Events.Header(0, "offset")
	_, err := fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%d\t%d\t%s\t%s\t%s\n", file.ID, stateOf(file), letter.Time.Format(time.RFC3339),
		letter.Origin, letter.Events.Len(), letter.Events.Size(), cell(path), cell(offset), cell(letter.Reason))
	return err
}

// cell keeps a file's name or a broker's words from breaking the table or steering the terminal.
func cell(text string) string {
	if text == "" {
		return "-"
	}
	if strconv.CanBackquote(text) && !slices.Contains([]byte(text), '\t') {
		return text
	}
	return strconv.Quote(text)
}

func printLetterJSON(out io.Writer, file deadletter.File, letter deadletter.Letter) (err error) {
	type listed struct {
		ID       string    `json:"id"`
		State    string    `json:"state"`
		From     string    `json:"from"`
		Reason   string    `json:"reason"`
		StoredAt time.Time `json:"stored_at"`
		shown.Event
	}
	for i := 0; i < letter.Events.Len() && err == nil; i++ {
		err = shown.PrintJSON(out, listed{
			file.ID, stateOf(file), letter.Origin.String(), letter.Reason, letter.Time.UTC(), shown.EventAt(letter.Events, i),
		})
	}
	return err
}

// ReplayLetters queues the named letters, or all, for the agent.
func ReplayLetters(out io.Writer, dataDir string, ids []string) error {
	count, err := change(dataDir, ids, false, deadletter.File.Queue)
	if count > 0 || err == nil {
		fmt.Fprintf(out, "Dead letters queued for the agent to send again: %d\n", count)
	}
	return err
}

// PurgeLetters deletes the named letters, or all that are not queued.
func PurgeLetters(out io.Writer, dataDir string, ids []string) error {
	count, err := change(dataDir, ids, len(ids) > 0, deadletter.File.Remove)
	if count > 0 || err == nil {
		fmt.Fprintf(out, "Dead letters deleted: %d\n", count)
	}
	return err
}

func change(dataDir string, ids []string, queuedToo bool, apply func(deadletter.File) error) (count int, err error) {
	files, err := selectLetters(dataDir, ids)
	for _, file := range files {
		if file.Queued && !queuedToo {
			continue
		}
		if err := apply(file); err != nil {
			return count, err
		}
		count++
	}
	return count, err
}

// selectLetters returns the letters with these ids, or all. One unknown id fails the whole.
func selectLetters(dataDir string, ids []string) ([]deadletter.File, error) {
	store := deadletter.In(dataDir)
	held, heldErr := store.Held()
	queued, queuedErr := store.Queued()
	if err := errors.Join(heldErr, queuedErr); err != nil {
		return nil, err
	}
	files := slices.Concat(held, queued)
	for _, id := range ids {
		if !slices.ContainsFunc(files, func(f deadletter.File) bool { return f.ID == id }) {
			return nil, fmt.Errorf("there is no dead letter %q; 'agent dead-letter list' shows the ids", id)
		}
	}
	return slices.DeleteFunc(files, func(f deadletter.File) bool { return len(ids) > 0 && !slices.Contains(ids, f.ID) }), nil
}
