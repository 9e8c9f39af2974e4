"""From fields to a slide: tracking, counting each cell once, adequacy and outcome."""
