package cluster

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// mostNamed is how many partitions a message names.
const mostNamed = 3

func count(n int, noun string) string { return english.Plural(n, noun, "") }

// some names the first of the partitions, and counts the rest.
func some(partitions []partition) string {
	var names []string
	for _, p := range partitions[:min(len(partitions), mostNamed)] {
		names = append(names, p.String())
	}
	if rest := len(partitions) - len(names); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), rest)
	}
	return strings.Join(names, ", ")
}

func areDown(brokers []int32) string {
	if len(brokers) == 1 {
		return fmt.Sprintf("broker %d is down", brokers[0])
	}
	return fmt.Sprintf("brokers %s are down", kafkacli.JoinIDs(brokers))
}

func idOrNone(id int32) string {
	if id == none {
		return "none"
	}
	return fmt.Sprint(id)
}

// printTable aligns the rows under a heading whose columns are parted by tabs. An empty cell is a dash.
func printTable(out io.Writer, heading string, rows [][]any) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if ids, ok := cell.([]int32); ok {
				cell = kafkacli.JoinIDs(ids)
			}
			if cells[i] = fmt.Sprint(cell); cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
