"""The Matplotlib and Plotly renderers."""
