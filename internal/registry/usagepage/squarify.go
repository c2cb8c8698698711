package usagepage

// box is a rectangle. In a tile, its sides are percentages of those of the rectangle around it.
type box struct{ Left, Top, Width, Height float64 }

// squarify divides free in proportion to positive weights, which have the largest first. It fills one strip after another
// along the shorter side, and ends a strip when one more box would make its worst box less square.
func squarify(weights []float64, free box) (boxes []box) {
	// left[i] is the sum of the weights from i on.
	left := make([]float64, len(weights)+1)
	for i := len(weights) - 1; i >= 0; i-- {
		left[i] = left[i+1] + weights[i]
	}
	var end int
	for start := 0; start < len(weights); start = end {
		side, length := min(free.Width, free.Height), max(free.Width, free.Height)
		depth := func(end int) float64 { return length * (left[start] - left[end]) / left[start] }
		extent := func(i, end int) float64 { return side * weights[i] / (left[start] - left[end]) }
		worst := func(end int) float64 { return max(extent(start, end)/depth(end), depth(end)/extent(end-1, end)) }
		end = start + 1
		for end < len(weights) && worst(end+1) <= worst(end) {
			end++
		}
		next, isColumn := free, free.Width >= free.Height
		for i := start; i < end; i++ {
			if isColumn {
				boxes = append(boxes, box{next.Left, next.Top, depth(end), extent(i, end)})
				next.Top += extent(i, end)
			} else {
				boxes = append(boxes, box{next.Left, next.Top, extent(i, end), depth(end)})
				next.Left += extent(i, end)
			}
		}
		if isColumn {
			free.Left, free.Width = free.Left+depth(end), free.Width-depth(end)
		} else {
			free.Top, free.Height = free.Top+depth(end), free.Height-depth(end)
		}
	}
	return boxes
}
