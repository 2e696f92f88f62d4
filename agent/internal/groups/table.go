package groups

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// column is laid out as in kafka-consumer-groups.sh: padded to a width, which for some grows with the cells.
type column struct {
	title string
	width int
	grows bool
}

func fixed(title string, width int) column { return column{title, width, false} }

func growing(title string, width int) column { return column{title, width, true} }

var (
	groupColumn     = growing("GROUP", 15)
	topicColumn     = growing("TOPIC", 15)
	partitionColumn = fixed("PARTITION", 10)
	memberColumn    = growing("CONSUMER-ID", 15)
	hostColumn      = growing("HOST", 15)
)

// printTable prints a blank line and a table.
func printTable(out io.Writer, columns []column, rows [][]any) error {
	_, err := io.WriteString(out, "\n"+table(columns, rows))
	return err
}

func table(columns []column, rows [][]any) string {
	lines := make([][]string, 1+len(rows))
	for i, column := range columns {
		width := widthOf(column, rows, i)
		lines[0] = append(lines[0], fmt.Sprintf("%-*s", width, column.title))
		for j, row := range rows {
			lines[j+1] = append(lines[j+1], fmt.Sprintf("%-*s", width, cell(row[i])))
		}
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.Join(line, " ") + "\n")
	}
	return text.String()
}

func widthOf(c column, rows [][]any, i int) int {
	width := c.width
	for _, row := range rows {
		if c.grows {
			width = max(width, utf8.RuneCountInString(cell(row[i])))
		}
	}
	return width
}

// cell shows what is unknown or empty as a dash.
func cell(value any) string {
	if number, optional := value.(*int64); optional && number != nil {
		value = *number
	} else if optional || value == "" {
		return "-"
	}
	return fmt.Sprint(value)
}

// blank is a cell without even a dash.
type blank struct{}

func (blank) String() string { return "" }
