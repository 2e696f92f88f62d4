package status

import (
	"strings"

	"github.com/rivo/uniseg"
)

// table lines cells up by their width on a terminal, where a Chinese character takes two columns.
type table struct {
	rightAligned []bool
	rows         [][]string
}

// newTable takes ">" before a title to align that column to the right.
func newTable(titles ...string) *table {
	t := &table{rightAligned: make([]bool, len(titles))}
	for i := range titles {
		titles[i], t.rightAligned[i] = strings.CutPrefix(titles[i], ">")
	}
	t.add(titles...)
	return t
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print(p *page) {
	last := len(t.rightAligned) - 1
	widths := make([]int, last)
	for _, row := range t.rows {
		for i, cell := range row[:last] {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	for _, row := range t.rows {
		for i, cell := range row[:last] {
			padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
			if row[i] = cell + padding; t.rightAligned[i] {
				row[i] = padding + cell
			}
		}
		p.line("%s", strings.Join(row, "  "))
	}
}
