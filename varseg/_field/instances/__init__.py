"""Many elliptical objects in one image: finding them, parting them and measuring them."""
