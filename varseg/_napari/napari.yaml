name: varseg
display_name: varseg
categories: ["Segmentation", "Measurement"]
contributions:
  commands:
    - id: varseg.outline
      title: Outline objects of known shape
      python_name: varseg._napari.widget:OutlineWidget
  widgets:
    - command: varseg.outline
      display_name: Outline objects
