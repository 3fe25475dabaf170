"""Pictures of the views, drawn off screen by Slicer's own displayable managers."""

from contextlib import ExitStack, contextmanager

import numpy as np
import vtk

import slicer

_SLICE_OVERLAYS = (
    "vtkMRMLModelSliceDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLMarkupsDisplayableManager",
)
_3D_CONTENTS = (
    "vtkMRMLModelDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager3D",
    "vtkMRMLMarkupsDisplayableManager",
)


def render_slice(path, view="Red", size=512, field_mm=None):
    """Write a PNG of a slice view at its current offset: the whole scan, or `field_mm` around the view's centre."""
    logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(view)
    node = logic.GetSliceNode()
    logic.ResizeSliceNode(size, size)
    if field_mm:
        node.SetFieldOfView(field_mm, field_mm, node.GetFieldOfView()[2])
    else:
        offset = logic.GetSliceOffset()
        logic.FitSliceToAll()
        logic.SetSliceOffset(offset)
    renderer = vtk.vtkRenderer()
    mapper = vtk.vtkImageMapper(color_window=255, color_level=127.5)
    mapper.SetInputConnection(logic.GetImageDataConnection())
    renderer.AddViewProp(vtk.vtkActor2D(mapper=mapper))
    _render(path, size, renderer, node, slicer.vtkMRMLSliceViewDisplayableManagerFactory, _SLICE_OVERLAYS)


def render_3d(path, size=512):
    """Write a PNG of the 3D view, seen from the patient's front."""
    renderer = vtk.vtkRenderer(background=(0.1, 0.1, 0.14))
    camera = renderer.GetActiveCamera()
    camera.SetPosition(0, 1, 0)
    camera.SetViewUp(0, 0, 1)
    _render(path, size, renderer, _3d_node(), slicer.vtkMRMLThreeDViewDisplayableManagerFactory, _3D_CONTENTS)


def click(*points_ras, view="Red", size=512):
    """Clicks in a slice view, on the slice of the first point. Slicer's own widgets handle the mouse events."""
    logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(view)
    node = logic.GetSliceNode()
    logic.ResizeSliceNode(size, size)
    node.SetFieldOfView(100, 100, node.GetFieldOfView()[2])
    node.JumpSliceByCentering(*points_ras[0])
    factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory
    with _view(size, vtk.vtkRenderer(), node, factory, _SLICE_OVERLAYS) as (window, managers):
        interactor, style = window.GetInteractor(), slicer.vtkMRMLSliceViewInteractorStyle()
        style.SetSliceLogic(logic)
        style.SetDisplayableManagers(managers)
        style.SetInteractor(interactor)
        interactor.Enable()
        for ras in points_ras:
            x, y, *_ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()), [*ras, 1])
            interactor.SetEventPosition(round(x), round(y))
            interactor.MouseMoveEvent()
            interactor.LeftButtonPressEvent()
            interactor.LeftButtonReleaseEvent()
        style.SetInteractor(None)


@contextmanager
def live_views(size=512):
    """Keeps three slice views and a 3D view in step with the scene, as desktop Slicer does. Nothing is rendered."""
    with ExitStack() as views:
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory
            views.enter_context(_view(size, vtk.vtkRenderer(), node, factory, _SLICE_OVERLAYS))
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory
        views.enter_context(_view(size, vtk.vtkRenderer(), _3d_node(), factory, _3D_CONTENTS))
        yield


def _3d_node():
    scene = slicer.mrmlScene
    if node := scene.GetFirstNodeByClass("vtkMRMLViewNode"):
        return node
    node = slicer.vtkMRMLViewNode()
    node.SetLayoutName("1")  # which makes it outlast a closed scene
    return scene.AddNode(node)


@contextmanager
def _view(size, renderer, node, factory_class, manager_names):
    window = vtk.vtkRenderWindow(off_screen_rendering=True, size=(size, size), multi_samples=0)
    window.AddRenderer(renderer)
    interactor = vtk.vtkGenericRenderWindowInteractor()
    interactor.SetRenderWindow(window)
    interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
    factory = factory_class.GetInstance()
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    for name in manager_names:
        if not factory.IsDisplayableManagerRegistered(name):
            factory.RegisterDisplayableManager(name)
    managers = factory.InstantiateDisplayableManagers(renderer)
    managers.UnRegister(None)  # Leave Python as the only owner.
    managers.SetMRMLDisplayableNode(node)
    node.Modified()
    yield window, managers
    managers.SetMRMLDisplayableNode(None)
    window.Finalize()


def _render(path, size, renderer, node, factory_class, manager_names):
    with _view(size, renderer, node, factory_class, manager_names) as (window, _):
        window.Render()
        if node.IsA("vtkMRMLViewNode"):
            renderer.ResetCamera()
            renderer.GetActiveCamera().Zoom(1.4)
            window.Render()
        grabber = vtk.vtkWindowToImageFilter(input=window, read_front_buffer=False)
        writer = vtk.vtkPNGWriter(file_name=str(path))
        writer.SetInputConnection(grabber.GetOutputPort())
        writer.Write()
