"""The general route: any declaration, compiled to a cone program and certified."""
